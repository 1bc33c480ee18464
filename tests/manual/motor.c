/* Stands in for every program that the manual launches, so it has all the variables and functions
 * that the manual names. It runs for $TICKS hundredths of a second, or five. */
#include <stdlib.h>
#include <unistd.h>

struct ring {
    unsigned head, tail;
};

struct {
    int rpm, depth, raw;
} motor, queue, adc;

struct ring ring;

struct config {
    struct ring ring;
} config, *cfg = &config;

enum {
    IDLE,
    BUSY
} mode, state, task;

static void pid_step(int tick)
{
    motor.rpm = queue.depth = adc.raw = tick;
    cfg->ring.head = ++ring.head;
    mode = state = task = tick % 2 ? BUSY : IDLE;
    usleep(10000);
}

int main(void)
{
    const char *ticks = getenv("TICKS");
    for (int tick = 0; tick < (ticks ? strtol(ticks, NULL, 10) : 5); tick++)
        pid_step(tick);
    return 0;
}
