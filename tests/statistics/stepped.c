/* A workload whose variables hold known values. Its argument picks a scenario. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile int depth, secret_level;
static volatile enum {
    A_WAIT,
    OFFLOAD
} first;
static volatile enum {
    B_WAIT,
    BLOCK_COPY
} second;
static volatile enum {
    SECRET_OFF,
    SECRET_ON
} secret_mode;

static double read_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* One long stay at 1000, and ten writes of 5. Prints for how many seconds it held 1000. */
static void hold_values(void)
{
    double start = read_seconds(CLOCK_MONOTONIC);
    depth = 1000;
    usleep(600000);
    depth = 5;
    printf("%f\n", read_seconds(CLOCK_MONOTONIC) - start);
    for (int i = 0; i < 9; i++) {
        usleep(30000);
        depth = 5;
    }
}

static void spin_in_secret(double cpu_seconds)
{
    secret_level = 42;
    secret_mode = SECRET_ON;
    double end = read_seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds;
    while (read_seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
}

static void wait_for_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(1000);
}

static void create_file(const char *path)
{
    FILE *file = fopen(path, "w");
    if (file)
        fclose(file);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "hold") == 0) {
        hold_values();
    } else if (strcmp(scenario, "states") == 0) {
        first = OFFLOAD;
        second = BLOCK_COPY;
        usleep(300000);
    } else if (strcmp(scenario, "spin") == 0) {
        create_file("ready");
        wait_for_file("start");
        spin_in_secret(1.2);
        create_file("spun");
        wait_for_file("resumed");
        spin_in_secret(0.3);
    } else {
        puts("secret output");
        fflush(stdout);
        depth = 1000;
        spin_in_secret(0.2);
        raise(SIGABRT);
    }
    return 0;
}
