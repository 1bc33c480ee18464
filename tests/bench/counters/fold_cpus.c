/* Preloaded, this lets perf_event_open take the CPUs of a made-up --root, by opening each on the
 * first CPU that there really is. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    enum {
        ARGUMENTS = 6,
        CPU_AT = 2
    };
    long at[ARGUMENTS];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < ARGUMENTS; i++)
        at[i] = va_arg(args, long);
    va_end(args);
    if (number == SYS_perf_event_open && (int)at[CPU_AT] > 0)
        at[CPU_AT] = 0;
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, at[0], at[1], at[2], at[3], at[4], at[5]);
}
