#include "support/scratch.h"

#include "base/file.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <unistd.h>

/* Criterion gives each test a process of its own. */
static char folder[] = "/tmp/countertop-test-XXXXXX";
static pid_t owner;
static ct_strings paths;

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
    (void)stat, (void)type, (void)walk;
    return remove(path);
}

static __attribute__((destructor)) void remove_folder(void)
{
    if (owner == getpid())
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    ct_strings_free(&paths);
}

const char *scratch(const char *format, ...)
{
    if (!owner) {
        cr_assert_not_null(mkdtemp(folder));
        cr_assert_eq(chmod(folder, 01777), 0); /* some tests act as another user */
        owner = getpid();
    }
    char name[512];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    return *ct_push(&paths, ct_format("%s%s%s", folder, *name ? "/" : "", name));
}

const char *scratch_write(const char *name, const char *format, ...)
{
    const char *path = scratch("%s", name);
    char *parent = ct_strndup(path, (size_t)(strrchr(path, '/') - path));
    struct ct_error err;
    cr_assert(ct_make_folder(parent, &err), "%s", err.cause);
    free(parent);
    FILE *file = fopen(path, "we");
    cr_assert_not_null(file);
    va_list args;
    va_start(args, format);
    vfprintf(file, format, args);
    va_end(args);
    cr_assert_eq(fclose(file), 0);
    return path;
}

uint64_t random_next(uint64_t *seed)
{
    uint64_t x = *seed += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

size_t open_descriptors(void)
{
    ct_strings names = { 0 };
    ct_list_folder(&names, "/proc/self/fd");
    size_t count = names.count;
    ct_strings_free(&names);
    return count;
}
