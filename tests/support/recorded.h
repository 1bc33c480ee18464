/* Recorders that run in the background, and what their files hold. */
#pragma once

#include "support/script.h"

/* The shell's test that a recording has a sample of a signal, for run_until. */
#define HOLDS(path, signal) "countertop export " path " | grep -q '," signal ",'"

/* Runs `countertop ARGUMENTS` with its messages in the file `news`. */
#define recorder_start(...) run_start("exec 2>news countertop " __VA_ARGS__)
/* Sends SIGUSR1, and returns once the snapshot with this number is acknowledged. */
void recorder_snapshot(pid_t recorder, int number);
/* Returns its exit status. */
int recorder_end(pid_t recorder, int signal);

/* One figure of a signal's instance `all`, from the JSON report on a range; NaN if it has none. */
double recorded_figure(const char *range, const char *signal, const char *figure);

/* Builds the plugin that blocks while there is a file `stall`. Add -o. */
#define BUILD_STALL "cc -shared -fPIC -I$SOURCE/include $SOURCE/tests/e2e/fixtures/stall.c"
