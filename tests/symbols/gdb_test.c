/* Addresses, types and values must agree with gdb's, in a running process. */
#include "base/file.h"
#include "base/units.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/watched.h"
#include "target/read_plan.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <unistd.h>

static char *describe(struct ct_target *target, const struct ct_scalar *scalar, bool is_bit_field)
{
    uint8_t bytes[CT_MAX_SCALAR_SIZE];
    struct ct_read read = { .bytes = bytes, .size = scalar->layout.size };
    if (ct_target_follow(target, &scalar->route, &read.address))
        ct_target_read(target, &read, 1);
    if (!read.is_done)
        return ct_format("%s cannot be read", scalar->name);

    union ct_value value = ct_layout_decode(&scalar->layout, bytes);
    enum ct_type type = ct_layout_type(&scalar->layout);
    struct ct_shown shown = type == CT_REAL     ? ct_show("real %.17g", value.f)
                            : type == CT_SIGNED ? ct_show("signed %" PRId64, value.i)
                                                : ct_show("unsigned %" PRIu64, value.u);
    return ct_format("%s %" PRIu64 " %u %s %s", scalar->name, is_bit_field ? 0 : read.address,
                     ct_layout_bits(&scalar->layout), shown.text,
                     ct_or(ct_labels_find(&scalar->labels, value.i), "-"));
}

static struct ct_found find(struct ct_target *target, const char *expression)
{
    struct ct_found found;
    struct ct_error err;
    if (ct_target_find(target, &(struct ct_query){ .expression = expression }, &found, &err) !=
        CT_OUTCOME_FOUND)
        cr_assert_fail("%s: %s", expression, err.cause);
    return found;
}

/* Checks every number that gdb finds under the names in the scratch file "names", and counts them.
 */
static size_t compare_with_gdb(struct watched *watched)
{
    watched_do(watched, "ready");
    run_ok("gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off' "
           "-p %d -x '%s/tests/symbols/ask_gdb.py' 2>&1",
           watched->pid, SOURCE_DIR);
    char *answers = ct_read_text("%s", scratch("answers")), *rest = answers;
    size_t count = 0, faults = 0;
    for (char *line; faults < 5 && (line = strsep(&rest, "\n")) && *line; count++) {
        char *expression = ct_strndup(line, strcspn(line, " "));
        struct ct_found found = find(watched->rig->host.target, expression);
        char *ours = describe(watched->rig->host.target, found.scalars.at,
                              ct_starts_with(line + strlen(expression), " 0 "));
        if (found.scalars.count != 1 || !ct_streq(ours, line)) {
            cr_expect_fail("gdb: %s\n we: %s", line, ours);
            faults++;
        }
        free(ours);
        free(expression);
        ct_scalars_free(&found.scalars);
    }
    free(answers);
    return count;
}

/* build makes "program" from main.c and other.c. */
static void check_generated(int seed, const char *build)
{
    run_ok("python3 '%s/tests/symbols/declarations.py' %d '%s' >names && "
           "{ %s; } >build.log 2>&1 || { cat build.log; false; }",
           SOURCE_DIR, seed + atoi(ct_or(getenv("SEED"), "0")), build, build);
    struct watched watched = watched_launch(scratch("program"));
    size_t theirs = compare_with_gdb(&watched), ours = 0;
    char *names = ct_read_text("%s", scratch("names")), *rest = names;
    for (char *name; (name = strsep(&rest, "\n")) && *name;) {
        struct ct_found found = find(watched.rig->host.target, name);
        ours += found.scalars.count;
        ct_scalars_free(&found.scalars);
    }
    cr_expect_gt(theirs, 100);
    cr_expect_eq(ours, theirs, "naming the whole gives %zu numbers, and gdb %zu", ours, theirs);
    free(names);
    watched_free(&watched);
}

#define SOURCES " -w main.c other.c -o program"
#define SEPARATE                                                       \
    " && objcopy --only-keep-debug --compress-debug-sections program " \
    "program.debug && objcopy -S --add-gnu-debuglink=program.debug program"

#define GENERATED(name, build)            \
    Test(symbols_gdb, name)               \
    {                                     \
        check_generated(__LINE__, build); \
    }

GENERATED(gcc_dwarf_5, "gcc -O2 -gdwarf-5 -fPIE -pie" SOURCES)
GENERATED(gcc_dwarf_4_not_pie, "gcc -O0 -gdwarf-4 -fno-pie -no-pie" SOURCES)
GENERATED(gcc_lto, "gcc -O2 -g -flto" SOURCES)
GENERATED(gcc_split_4, "gcc -O1 -gdwarf-4 -gsplit-dwarf" SOURCES)
GENERATED(gcc_split_5, "gcc -O1 -gdwarf-5 -gsplit-dwarf" SOURCES)
GENERATED(gcc_separate, "gcc -O2 -g" SOURCES SEPARATE)
GENERATED(gcc_separate_without_build_id, "gcc -O2 -g -Wl,--build-id=none" SOURCES SEPARATE)
GENERATED(gcc_static_type_units, "gcc -O2 -g -static -fdebug-types-section" SOURCES)
GENERATED(gcc_dwz, "gcc -O2 -g" SOURCES " && cp program twin && dwz -m $PWD/shared program twin")
GENERATED(clang_dwarf_5_lld, "clang-22 -O2 -gdwarf-5 -fuse-ld=lld -fPIE -pie" SOURCES)
GENERATED(clang_dwarf_4_not_pie, "clang-22 -O0 -gdwarf-4 -fno-pie -no-pie" SOURCES)
GENERATED(clang_lto, "clang-22 -O2 -g -flto -fuse-ld=lld" SOURCES)
GENERATED(clang_thin_lto, "clang-22 -O2 -g -flto=thin -fuse-ld=lld -no-pie" SOURCES)
GENERATED(clang_split,
          "clang-22 -O1 -g -gsplit-dwarf -w -c main.c other.c && clang-22 *.o -o program")

Test(symbols_gdb, cpython_runtime_and_glibc_arena)
{
    if (access("/usr/bin/python3-dbg", X_OK) != 0)
        cr_skip_test("needs the packages python3-dbg and libc6-dbg");
    scratch_write("names", "_PyRuntime\nmain_arena\nmp_\n_PyRuntime.interpreters.head->gc\n"
                           "main_arena.top[0]\nstdout[0]\nenviron\n");
    const char *script = scratch_write("run", "#!/bin/sh\nexec python3-dbg -uIc 'import sys\nfor _ "
                                              "in sys.stdin: sys.stdout.write(\"ok\\n\")'\n");
    run_ok("chmod +x %s", script);
    struct watched watched = watched_launch(script);
    size_t count = compare_with_gdb(&watched);
    cr_expect_gt(count, 2000);
    cr_log_info("%zu numbers agree", count);
    watched_free(&watched);
}
