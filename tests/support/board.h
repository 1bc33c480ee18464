/* A microcontroller for a test: the sample firmware under QEMU, or behind OpenOCD and a simulated
 * debug port. The servers listen on ports that were free, and end when the test does. */
#pragma once

#include "base/vec.h"

#define FIRMWARE BUILD_DIR "/firmware.elf"

struct board {
    pid_t qemu, debug_port, openocd;
    int qmp_port, tcl_port;
};

/* These also start a server again, on its old port. Behind OpenOCD the firmware runs only if QEMU
 * was started first; else its memory stays as the test leaves it. */
void board_start_qemu(struct board *board);
void board_start_openocd(struct board *board);
void board_kill(pid_t *server);
/* Fails the test if the core was ever halted. */
void board_end(struct board *board);

/* As a second client, sends a command to this Tcl port, or with 0 to QEMU, and waits until the
 * answers contain `until`. */
void board_tell(int port, const char *command, const char *until);
/* The memory behind the debug port. */
uint32_t board_peek(uint32_t address);
void board_poke(uint32_t address, uint32_t value);
uint32_t firmware_address(const char *symbol);

/* Records into r.ctr in the background, with the firmware's ELF file. */
CT_PRINTF(1, 2) pid_t recording_start(const char *format, ...);
/* Waits for a row of its CSV, less the time, to match an extended regular expression. */
CT_PRINTF(1, 2) void recording_await(const char *format, ...);
void recording_end(pid_t recorder);
/* A figure of r.ctr's JSON report. NaN if it is null. */
double recorded(const char *signal, const char *instance, const char *figure);
/* Rows of its CSV that match, as "VALUE VALUE " for the fields given as to `cut -f`. */
const char *recorded_rows(const char *pattern, const char *fields);
