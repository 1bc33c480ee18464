/*
 * A workload worth watching: a controller that takes a simulated motor through its duty cycle.
 *
 * The control thread steers the motor and puts its readings in a ring. The spectrum thread takes
 * them out and looks for vibration, and the logger writes the results to a nameless file. It knows
 * nothing of Countertop, and is observed as any other program would be.
 *
 *     countertop-demo [SECONDS] [deadlock|stall|slow|crash[=SECONDS]]
 *
 * The second argument plants a fault, which strikes after three seconds or as many as it says.
 */
#include "base/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEP_NS (5 * CT_MS)
#define RING_SLOTS 256
#define WINDOW 256
#define HISTORY_BYTES (12 << 20)
#define LOG_FILE_BYTES (1 << 20)

/* Kept as functions of their own, to be seen in a profile and timed by name. */
#define VISIBLE __attribute__((noinline))

enum mode {
    IDLE,
    RAMP,
    RUN,
    FAULT,
    BRAKE,
};

enum fault {
    HEALTHY,
    DEADLOCK, /* the logger takes two locks in the other order from the spectrum thread */
    STALL,    /* the spectrum thread waits on a pipe that nobody writes to */
    SLOW,     /* its search becomes far too fine */
    CRASH,    /* it follows a null pointer */
    FAULTS
};

struct motor {
    double rpm, target_rpm;
    float current, temperature;
};

struct ring {
    unsigned head, tail; /* readings put in and taken out, ever */
    float slots[RING_SLOTS];
};

struct motor motor = { .temperature = 25 };
enum mode mode;
struct ring ring;
int queue_depth; /* readings in the ring: a few, except when the spectrum thread stalls */
unsigned long cycles;
unsigned long spectra; /* searches made: nearly 50 a second */
double vibration;

static const struct phase {
    enum mode mode;
    double seconds, rpm;
    const char *news;
} duty_cycle[] = {
    { IDLE, 1.0, 0, "idle" },
    { RAMP, 2.5, 3000, "ramping up to 3000 rpm" },
    { RUN, 5.0, 3000, "at speed, load engaged" },
    { FAULT, 0.6, 1800, "fault: overcurrent, backing off" },
    { RUN, 3.0, 2400, "recovered, holding 2400 rpm" },
    { BRAKE, 2.0, 0, "braking" },
};

static const char *news;
static bool stopping;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all the variables above */

static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before the other */
static enum fault planted;
static int64_t strikes_ns;

static bool has_struck(enum fault fault)
{
    return planted == fault && ct_now_ns() >= strikes_ns;
}

/* Sleeps, and returns with the lock held; or returns false without it, if it is time to stop. */
static bool wake_after(int64_t ns)
{
    ct_sleep_ns(ns);
    pthread_mutex_lock(&lock);
    if (!stopping)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

static VISIBLE void step_motor(double seconds)
{
    static double integral;
    double dt = ct_seconds(STEP_NS), error = motor.target_rpm - motor.rpm;
    double load = mode == RUN ? 6 + 5 * sin(4 * seconds) : mode == FAULT ? 24 : 0;
    integral = mode == IDLE ? 0 : integral + error * dt;
    double current = fmax(-30, fmin(0.02 * error + 0.05 * integral, 30));
    motor.rpm = fmax(0, motor.rpm + (220 * (current - load) - 0.2 * motor.rpm) * dt);
    motor.current = (float)(current + (drand48() - 0.5) * motor.rpm / 3000);
    motor.temperature += (float)((0.03 * current * current - 0.2 * (motor.temperature - 25)) * dt);
}

static VISIBLE void push_reading(float reading)
{
    if (ring.head - ring.tail < RING_SLOTS)
        ring.slots[ring.head++ % RING_SLOTS] = reading;
    queue_depth = (int)(ring.head - ring.tail);
}

static void *control(void *unused)
{
    const struct phase *phase = duty_cycle;
    double from_rpm = 0;
    for (int64_t began_ns = ct_now_ns(); wake_after(STEP_NS); pthread_mutex_unlock(&lock)) {
        double seconds = ct_seconds(ct_now_ns() - began_ns);
        if (seconds >= phase->seconds) {
            from_rpm = phase->rpm;
            if (++phase == duty_cycle + sizeof duty_cycle / sizeof *duty_cycle) {
                phase = duty_cycle;
                cycles++;
            }
            began_ns = ct_now_ns();
            seconds = 0;
        }
        mode = phase->mode;
        double progress = mode == RAMP || mode == BRAKE ? seconds / phase->seconds : 1;
        motor.target_rpm = from_rpm + (phase->rpm - from_rpm) * progress;
        step_motor(seconds);
        push_reading(motor.current);
        news = phase->news;
    }
    return unused;
}

static VISIBLE double amplitude_at(const float window[WINDOW], double frequency)
{
    double real = 0, imaginary = 0;
    for (int i = 0; i < WINDOW; i++) {
        real += window[i] * cos(frequency * i);
        imaginary += window[i] * sin(frequency * i);
    }
    return hypot(real, imaginary) / WINDOW;
}

static VISIBLE double find_vibration(const float window[WINDOW], int bins)
{
    double peak = 0;
    for (int bin = 1; bin <= bins; bin++)
        peak = fmax(peak, amplitude_at(window, M_PI * (0.1 + 0.9 * bin / bins)));
    return peak;
}

static VISIBLE void calibrate(float window[WINDOW])
{
    static const float gain = 1;
    const float *volatile table = has_struck(CRASH) ? NULL : &gain;
    int fds[2];
    if (has_struck(STALL) && pipe(fds) == 0 && read(fds[0], window, sizeof *window) < 0)
        perror("countertop-demo: cannot read the calibration");
    window[0] *= *table; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static VISIBLE void publish(double peak)
{
    pthread_mutex_lock(&report_lock);
    if (has_struck(DEADLOCK))
        ct_sleep_ns(200 * CT_MS); /* so that the race is soon lost */
    pthread_mutex_lock(&lock);
    vibration = peak;
    spectra++;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&report_lock);
}

static void *spectrum(void *unused)
{
    float window[WINDOW] = { 0 };
    for (unsigned round = 1; wake_after(round % 350 ? 20 * CT_MS : 300 * CT_MS); round++) {
        for (; ring.tail != ring.head; ring.tail++)
            window[ring.tail % WINDOW] = ring.slots[ring.tail % RING_SLOTS];
        queue_depth = 0;
        /* The faster it turns the finer the search, and finest of all after a fault. */
        int bins = (int)(motor.rpm / (mode == FAULT ? 1 : 4));
        pthread_mutex_unlock(&lock);
        calibrate(window);
        double peak = find_vibration(window, bins);
        for (int64_t until_ns = ct_now_ns() + 100 * CT_MS;
             has_struck(SLOW) && ct_now_ns() < until_ns;)
            peak = fmax(peak, find_vibration(window, 100));
        publish(peak);
    }
    return unused;
}

static VISIBLE void write_report(FILE *file, const struct motor *state, double peak)
{
    if (ftell(file) > LOG_FILE_BYTES)
        fseek(file, 0, SEEK_SET);
    for (int row = 0; row < state->rpm / 10; row++)
        fprintf(file, "%d,%.1f,%.2f,%.4f\n", row, state->rpm, state->current, peak);
    fflush(file);
}

static VISIBLE void rotate_report(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&report_lock);
    pthread_mutex_unlock(&report_lock);
    pthread_mutex_unlock(&lock);
}

/* Keeps a history that grows while the motor turns, and is given back when it stops. */
static void *logger(void *unused)
{
    FILE *file = tmpfile();
    char *history =
        mmap(NULL, HISTORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t used = 0; history != MAP_FAILED && wake_after(100 * CT_MS);) {
        struct motor state = motor;
        double peak = vibration;
        bool is_idle = mode == IDLE;
        pthread_mutex_unlock(&lock);
        size_t more = (size_t)state.rpm * 32;
        if (is_idle) {
            madvise(history, used, MADV_DONTNEED);
            used = 0;
        } else if (used + more <= HISTORY_BYTES) {
            memset(history + used, 1, more);
            used += more;
        }
        if (file)
            write_report(file, &state, peak);
        if (has_struck(DEADLOCK))
            rotate_report();
    }
    if (file)
        fclose(file);
    return unused;
}

/* It does not wait for the lock, so that it can end the program when the others are stuck. */
static void supervise(double seconds, pid_t parent)
{
    const char *told = NULL;
    int64_t began_ns = ct_now_ns();
    while (getppid() == parent && ct_seconds(ct_now_ns() - began_ns) < seconds) {
        ct_sleep_ns(50 * CT_MS);
        if (pthread_mutex_trylock(&lock) != 0)
            continue;
        const char *latest = news;
        unsigned long cycle = cycles + 1;
        pthread_mutex_unlock(&lock);
        if (latest != told)
            printf("cycle %lu: %s\n", cycle, told = latest);
    }
    if (planted == DEADLOCK || planted == STALL)
        exit(0);
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_mutex_unlock(&lock);
}

static bool take_argument(const char *word, double *seconds)
{
    static const char *const names[FAULTS] = { "", "deadlock", "stall", "slow", "crash" };
    size_t length = strcspn(word, "=");
    char *end = "";
    for (enum fault fault = DEADLOCK; fault < FAULTS; fault++) {
        if (strlen(names[fault]) != length || strncmp(word, names[fault], length) != 0)
            continue;
        double after = word[length] ? strtod(word + length + 1, &end) : 3;
        planted = fault;
        strikes_ns = ct_now_ns() + (int64_t)(fmin(fmax(after, 0), 1e6) * 1e9);
        return !*end;
    }
    *seconds = strtod(word, &end);
    return !*end && *seconds > 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } jobs[] = { { "control", control }, { "spectrum", spectrum }, { "logger", logger } };
    enum {
        JOBS = sizeof jobs / sizeof *jobs
    };

    pid_t parent = getppid();
    double seconds = INFINITY;
    for (int i = 1; i < argc; i++) {
        if (i > 2 || !take_argument(argv[i], &seconds)) {
            fputs("usage: countertop-demo [SECONDS] [deadlock|stall|slow|crash[=SECONDS]]\n",
                  stderr);
            return 2;
        }
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    pthread_setname_np(pthread_self(), "motor");
    pthread_t threads[JOBS];
    for (int i = 0; i < JOBS; i++) {
        int errnum = pthread_create(&threads[i], NULL, jobs[i].run, NULL);
        if (errnum) {
            fprintf(stderr, "countertop-demo: cannot start a thread: %s\n", strerror(errnum));
            return 1;
        }
        pthread_setname_np(threads[i], jobs[i].name);
    }
    supervise(seconds, parent);
    for (int i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
