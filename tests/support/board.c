#include "support/board.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "base/units.h"
#include "support/ports.h"
#include "support/recorded.h"
#include "support/run.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define UNTIL_WE_END "exec setpriv --pdeathsig KILL "
#define PATIENCE_NS (30 * CT_SECOND)

static void prepare(const char *program, int *port)
{
    if (run("command -v %s", program).status)
        cr_skip_test("%s is not installed", program);
    if (!*port)
        *port = free_port();
}

void board_start_qemu(struct board *board)
{
    prepare("qemu-system-arm", &board->qmp_port);
    run_ok("rm -f second.qmp ram");
    board->qemu = run_start(
        UNTIL_WE_END "qemu-system-arm -M mps2-an386,memory-backend=ram -display none -serial null "
                     "-object memory-backend-file,id=ram,size=16M,mem-path=ram,share=on "
                     "-monitor none -nic none -kernel " FIRMWARE " 2>qemu.log "
                     "-qmp tcp:127.0.0.1:%d,server=on,wait=off "
                     "-qmp unix:second.qmp,server=on,wait=off",
        board->qmp_port);
    run_until("test -S second.qmp && test \"$(od -An -tu4 -j%u -N4 ram)\" -gt 0",
              firmware_address("ticks") & 0xffffff);
}

void board_start_openocd(struct board *board)
{
    prepare("openocd", &board->tcl_port);
    if (!board->debug_port) {
        board->debug_port = run_start(UNTIL_WE_END BUILD_DIR "/fixtures/debug_port " FIRMWARE
                                                             " memory bus.log %s >jtag_port",
                                      board->qemu ? "ram" : "");
        run_until("test -s jtag_port");
    }
    run_ok("rm -f openocd.log");
    board->openocd = run_start(
        UNTIL_WE_END "openocd -c \"set JTAG_PORT $(cat jtag_port); set TCL_PORT %d\" "
                     "-f $SOURCE/tests/sources/mcu/fixtures/openocd.cfg >openocd.log 2>&1",
        board->tcl_port);
    run_until("grep -q 'gdb port disabled' openocd.log");
}

void board_kill(pid_t *server)
{
    if (!*server)
        return;
    kill(*server, SIGKILL);
    run_wait(*server);
    *server = 0;
}

void board_end(struct board *board)
{
    if (board->debug_port)
        expect_lacks(run_ok("cat bus.log"), "HALTED");
    board_kill(&board->openocd);
    board_kill(&board->debug_port);
    board_kill(&board->qemu);
}

void board_tell(int port, const char *command, const char *until)
{
    struct ct_error err;
    int fd = ct_connect(port ? ct_show("127.0.0.1:%d", port).text : scratch("second.qmp"),
                        PATIENCE_NS, &err);
    cr_assert(fd >= 0 && ct_write_all(fd, command, strlen(command)));
    char answers[4096] = "";
    for (size_t length = 0; !strstr(answers, until);) {
        cr_assert(ct_await_fd(fd, POLLIN, ct_now_ns() + PATIENCE_NS), "only: %s", answers);
        ssize_t got = read(fd, answers + length, sizeof answers - length - 1);
        cr_assert_gt(got, 0);
        length += (size_t)got;
    }
    close(fd);
}

uint32_t board_peek(uint32_t address)
{
    uint32_t value;
    int fd = ct_open("%s", scratch("memory"));
    cr_assert_eq(pread(fd, &value, sizeof value, address), sizeof value);
    close(fd);
    return value;
}

void board_poke(uint32_t address, uint32_t value)
{
    int fd = open(scratch("memory"), O_WRONLY | O_CLOEXEC);
    cr_assert_eq(pwrite(fd, &value, sizeof value, address), sizeof value);
    close(fd);
}

uint32_t firmware_address(const char *symbol)
{
    const char *line = run_ok("readelf -sW " FIRMWARE " | awk '$8 == \"%s\" { print $2 }'", symbol);
    cr_assert(*line, "the firmware has no %s", symbol);
    return (uint32_t)strtoul(line, NULL, 16) & ~1U;
}

/* ---- Recordings ---- */

pid_t recording_start(const char *format, ...)
{
    char *options = CT_FORMAT_ARGUMENTS(format);
    run_ok("rm -f r.ctr");
    pid_t recorder =
        run_start(UNTIL_WE_END "countertop record -o r.ctr --sync 50ms -i 20ms --elf " FIRMWARE
                               " %s 2>record.err",
                  options);
    free(options);
    return recorder;
}

void recording_await(const char *format, ...)
{
    char *pattern = CT_FORMAT_ARGUMENTS(format);
    run_until("countertop export r.ctr --format csv | grep -qE '^[0-9]+,%s'", pattern);
    free(pattern);
}

void recording_end(pid_t recorder)
{
    cr_expect_eq(recorder_end(recorder, SIGTERM), 0, "%s", run_ok("cat record.err"));
}

double recorded(const char *signal, const char *instance, const char *figure)
{
    json_t *report = script_parse(run_ok("countertop report r.ctr --format json"));
    const json_t *found = script_find(json_object_get(report, "signals"), signal, instance);
    cr_assert(json_object_get(found, figure), "no %s of %s{%s}", figure, signal, instance);
    double value = script_number(found, figure);
    json_decref(report);
    return value;
}

const char *recorded_rows(const char *pattern, const char *fields)
{
    return run_ok("countertop export r.ctr --format csv | grep -E '^[0-9]+,%s' | cut -d, -f%s | "
                  "tr '\\n' ' '",
                  pattern, fields);
}
