/* Usage: load faults|threads|forks|mappings COUNT FILE. Does nothing but that, and writes to FILE
 * the CPU time in microseconds that it took, its children's included. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void cause_faults(long count)
{
    constexpr long batch_pages = 4600;
    long page_size = sysconf(_SC_PAGESIZE);
    size_t size = (size_t)(batch_pages * page_size);
    char *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++) {
        if (i % batch_pages == 0)
            madvise(pages, size, MADV_DONTNEED);
        pages[i % batch_pages * page_size] = 1;
    }
}

static void *return_argument(void *argument)
{
    return argument;
}

static void run_threads(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, nullptr, return_argument, nullptr) != 0)
            abort();
        pthread_join(thread, nullptr);
    }
}

static void run_children(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(0);
        if (wait(nullptr) < 0)
            abort();
    }
}

/* Fills 2 GiB, and shares it with a child that lives until this process closes a pipe by exiting.
 */
static void share_memory(void)
{
    int ends[2];
    char byte;
    if (mmap(nullptr, (size_t)2 << 30, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED ||
        pipe(ends) != 0)
        abort();
    if (fork() != 0)
        return;
    close(ends[1]);
    _exit(read(ends[0], &byte, 1) != 0);
}

static void map_pages(long count)
{
    for (long i = 0; i < count; i++) {
        char *page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = 1;
        munmap(page, 1);
    }
}

static long get_cpu_us(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    if (strcmp(argv[1], "mappings") == 0)
        share_memory();
    long count = strtol(argv[2], nullptr, 10), start_us = get_cpu_us(RUSAGE_SELF);
    if (strcmp(argv[1], "faults") == 0)
        cause_faults(count);
    else if (strcmp(argv[1], "threads") == 0)
        run_threads(count);
    else if (strcmp(argv[1], "mappings") == 0)
        map_pages(count);
    else
        run_children(count);
    long used_us = get_cpu_us(RUSAGE_SELF) + get_cpu_us(RUSAGE_CHILDREN) - start_us;
    FILE *file = fopen(argv[3], "w");
    if (!file)
        return 1;
    fprintf(file, "%ld\n", used_us);
    return fclose(file) != 0;
}
