/* Naming things in small programs of each language, and what is said when that cannot be done. */
#include "base/file.h"
#include "base/units.h"
#include "support/run.h"
#include "support/scratch.h"
#include "support/watched.h"
#include "target/read_plan.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define MAIN                                                                                \
    "#include <unistd.h>\nint main(void) { for (char s[80]; read(0, s, 80) > 0;) write(1, " \
    "\"ok\\n\", 3); }\n"

/* build makes "program" in the scratch folder. */
static struct watched build_and_run(const char *build)
{
    run_ok("{ %s; } 2>&1", build);
    struct watched watched = watched_launch(scratch("program"));
    watched_do(&watched, "ready");
    return watched;
}

/* The values of all the numbers that a query names, or "CAUSE (REMEDY)". */
static char *answer(struct ct_target *target, struct ct_query query)
{
    struct ct_found found;
    struct ct_error err;
    char *text = ct_target_find(target, &query, &found, &err) == CT_OUTCOME_FOUND
                     ? ct_strdup("")
                     : ct_format("%s (%s)", err.cause, err.remedy);
    ct_each(scalar, &found.scalars) {
        uint8_t bytes[CT_MAX_SCALAR_SIZE] = { 0 };
        struct ct_read read = { .bytes = bytes, .size = scalar->layout.size };
        if (ct_target_follow(target, &scalar->route, &read.address))
            ct_target_read(target, &read, 1);
        union ct_value value = ct_layout_decode(&scalar->layout, bytes);
        struct ct_shown number = ct_layout_type(&scalar->layout) == CT_REAL
                                     ? ct_show("%g", value.f)
                                     : ct_show("%" PRId64, value.i);
        char *longer = ct_format("%s%s%s", text, *text ? " " : "",
                                 ct_or(ct_labels_find(&scalar->labels, value.i), number.text));
        free(text);
        text = longer;
    }
    ct_scalars_free(&found.scalars);
    return text;
}

struct example {
    const char *expression;
    const char *expected; /* the values; or, after a "!", words of the refusal */
    const char *type;
};

static void check(struct watched *watched, const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        char *text = answer(watched->rig->host.target,
                            (struct ct_query){ example->expression, .type = example->type });
        cr_expect(*example->expected == '!' ? strstr(text, example->expected + 1) != NULL
                                            : ct_streq(text, example->expected),
                  "%s gave: %s", example->expression, text);
        free(text);
    }
}

#define CHECK(watched, ...)                                \
    do {                                                   \
        const struct example examples[] = { __VA_ARGS__ }; \
        check(watched, examples, CT_COUNT(examples));      \
    } while (0)

static void write_c_program(void)
{
    scratch_write(
        "a.c",
        "struct opaque;\nextern struct opaque secret;\n"
        "struct opaque *handle = &secret;\nvoid *anything = &secret;\n"
        "static volatile int twin = 1;\nstatic const int limit = 9;\n"
        "int table[2][3] = { { 1, 2, 3 }, { 4, 5, 6 } }, *cursor = &table[1][1];\n"
        "float gain = 1.5f;\n__thread int own;\n__int128 huge = -(__int128)3 << 70;\n"
        "struct packet { short length; char data[]; } packet = { 2, { 7, 8 } };\n"
        "int tick(int step) { static volatile int count = 30; int sum = twin + limit;"
        " return count += sum + step + own; }\n"
        "struct __attribute__((packed)) { char pad : 5; long long span : 62; } nine = { 1, -7 };\n"
        "int tock(void) { static volatile int count = 31; return count++; }\n" MAIN);
    scratch_write("b.c", "struct opaque { long first; int second; } secret = { 10, 11 };\n"
                         "static volatile int twin = 2;\nint other(void) { return twin; }\n");
}

static void check_c(const char *build)
{
    write_c_program();
    struct watched watched = build_and_run(build);
    CHECK(&watched, { "a.c:twin", "1" }, { "b.c:twin", "2" }, { "twin", "!b.c:twin" },
          { "tick::count", "30" }, { "a.c:tock::count", "31" }, { "count", "!tock::count" },
          { "handle->second", "11" }, { "*handle", "10 11" },
          { "((struct opaque *)anything)->first", "10" }, { "anything->first", "!cast" },
          { "table", "1 2 3 4 5 6" }, { "table[0..1][1..2]", "2 3 5 6" },
          { " table [ 1 ] ", "4 5 6" }, { "cursor[-1..1]", "4 5 6" }, { "table+8", "3", "int" },
          { "table+0x10", "5 6", "i32[2]" }, { "*(int *)(table+4)", "2" },
          { "*(int *)((char *)&secret + 8)", "11" }, { "(&table[0][0])[3]", "4" },
          { "(u32)gain", "1069547520" }, { "gain", "1069547520", "unsigned" },
          { "huge", "-3.54177e+21" }, { "packet", "2" }, { "nine.span", "-7" },
          { "packet.data[0..1]", "7 8" }, { "packet.data", "!give a range" },
          { "own", "!thread-local" }, { "limit", "!optimised out" },
          { "sum", "!`tick::sum` is a local" }, { "step", "!is a local" },
          { "table[0..99999999999]", "!more than 1024" });
    watched_free(&watched);
}

Test(symbols_names, c_by_gcc)
{
    check_c("gcc -w -O2 -g a.c b.c -o program");
}

Test(symbols_names, c_by_gcc_with_lto)
{
    check_c("gcc -w -O2 -g -flto -rdynamic a.c b.c -o program");
}

Test(symbols_names, c_by_clang_with_lto)
{
    check_c("clang-22 -w -O2 -g -flto -fuse-ld=lld -rdynamic a.c b.c -o program");
}

Test(symbols_names, c_by_clang)
{
    check_c("clang-22 -w -O2 -g a.c b.c -o program");
}

Test(symbols_names, an_address_needs_only_a_type)
{
    write_c_program();
    struct watched watched =
        build_and_run("gcc -w -no-pie a.c b.c -o full && strip full -o program");
    const char *address =
        run_ok("nm %s | sed -n 's/^\\(.*\\) D gain$/0x\\1/p' | tr -d '\\n'", scratch("full"));
    struct ct_shown cast = ct_show("*(float *)%s", address);
    CHECK(&watched, { address, "1.5", "f32" }, { cast.text, "1.5" },
          { "gain", "!build program with -g" });
    watched_free(&watched);
}

Test(symbols_names, a_symbol_table_gives_the_size_and_type_gives_the_rest)
{
    write_c_program();
    const char *builds[] = { "gcc -w -O2 a.c b.c -o program",
                             "clang-22 -w -O2 a.c b.c -o program" };
    for (size_t i = 0; i < CT_COUNT(builds); i++) {
        struct watched watched = build_and_run(builds[i]);
        CHECK(&watched, { "gain", "1069547520" }, { "gain", "1.5", "float" }, { "b.c:twin", "2" },
              { "twin", "!several" }, { "table", "1 2 3 4 5 6", "i32" },
              { "table", "!24 bytes long" }, { "secret.first", "!with -g" },
              { "*(int *)cursor", "5" }, { "own", "!thread-local" },
              { "gian", "!did you mean `gain`" });
        watched_free(&watched);
    }
}

Test(symbols_names, debug_files_that_are_stale_or_gone_are_not_used)
{
    write_c_program();
    struct watched watched = build_and_run(
        "gcc -w -g a.c b.c -o program && objcopy --only-keep-debug program program.debug && "
        "objcopy -g --add-gnu-debuglink=program.debug program && "
        "gcc -w -g b.c a.c -O2 -o program.debug");
    CHECK(&watched, { "secret.first", "!with -g" });
    watched_free(&watched);

    watched = build_and_run("gcc -w -g -gsplit-dwarf a.c b.c -o program && rm *.dwo");
    CHECK(&watched, { "secret.first", "!.dwo files" });
    watched_free(&watched);
}

Test(symbols_names, a_packaged_program_without_debug_information_names_its_package)
{
    if (access("/var/lib/dpkg/info/coreutils.list", R_OK) != 0)
        cr_skip_test("this is not Debian");
    struct ct_error err;
    struct ct_target *target = ct_target_new_file("/bin/sleep", &err);
    char *text = answer(target, (struct ct_query){ .expression = "nothing_of_the_kind" });
    cr_expect(strstr(text, "install the package coreutils-dbgsym"), "%s", text);
    free(text);
    ct_target_free(target);
}

Test(symbols_names, debuginfod_is_asked_only_on_request)
{
    write_c_program();
    struct watched watched = build_and_run(
        "gcc -w -g -Wl,--build-id=0x1234abcd5678ef90 a.c b.c -o full && strip full -o program && "
        "mkdir -p server/buildid/1234abcd5678ef90 && cp full "
        "server/buildid/1234abcd5678ef90/debuginfo");
    setenv("DEBUGINFOD_URLS", ct_show("file://%s", scratch("server")).text, 1);
    setenv("DEBUGINFOD_CACHE_PATH", scratch("cache"), 1);
    CHECK(&watched, { "secret.first", "!debuginfod=yes" });
    cr_expect_neq(access(scratch("cache"), F_OK), 0);
    char *text =
        answer(watched.rig->host.target, (struct ct_query){ "secret.first", .may_download = true });
    cr_expect_str_eq(text, "10");
    free(text);
    watched_free(&watched);
}

static void check_cpp(const char *compiler)
{
    scratch_write(
        "a.cc",
        "#include <array>\n#include <atomic>\n#define KEPT __attribute__((used))\n"
        "namespace net { namespace tcp { KEPT int open = 1; KEPT static int quiet = 2; }\n"
        "  namespace { KEPT int hidden = 3; }\n"
        "  enum class State : unsigned char { Down, Up = 200 }; KEPT State state = State::Up;\n"
        "  struct Base { int id = 4; virtual ~Base() {} };\n"
        "  struct Pool : Base { static int made; std::atomic<long> busy{ 6 }; int *use(); };\n"
        "  KEPT int Pool::made = 5; KEPT Pool pool; KEPT Pool &current = pool;\n"
        "  KEPT int *Pool::use() { static int calls = 7; return &calls; } }\n"
        "KEPT int open = 8; KEPT std::atomic<bool> ready{ true };\n"
        "KEPT std::array<short, 2> pair = { 9, 10 };\n"
        "template <int A, int B> struct Grid { static int cells; };\n"
        "template <int A, int B> KEPT int Grid<A, B>::cells = A * B;\n"
        "template struct Grid<3, 4>; template struct Grid<5, 6>;\n"
        "struct Inline { int *get() { static int uses = 11; return &uses; } };\n"
        "KEPT int *(Inline::*keep)() = &Inline::get;\n" MAIN);
    struct watched watched = build_and_run(ct_show("%s -w -g a.cc -o program", compiler).text);
    CHECK(&watched, { "net::tcp::open", "1" }, { "tcp::open", "1" }, { "open", "8" },
          { "::open", "8" }, { "net::tcp::quiet", "2" }, { "net::hidden", "3" },
          { "net::state", "Up" }, { "net::pool.id", "4" }, { "net::Pool::made", "5" },
          { "net::pool.made", "5" }, { "net::current.busy", "6" }, { "pool", "4 6" },
          { "net::Pool::use::calls", "7" }, { "ready", "true" }, { "pair[1]", "10" },
          { "Grid<5, 6>::cells", "30" }, { "Grid<3,4>::cells", "12" },
          { "Inline::get::uses", "11" }, { "(net::State)net::state", "Up" });
    watched_free(&watched);

    watched = build_and_run(ct_show("%s -w -g0 a.cc -o program", compiler).text);
    CHECK(&watched, { "net::tcp::open", "1" }, { "net::hidden", "3" },
          { "net::Pool::use::calls", "7" });
    watched_free(&watched);
}

Test(symbols_names, cpp_by_gcc)
{
    check_cpp("g++ -O1");
}

Test(symbols_names, cpp_by_gcc_with_lto)
{
    check_cpp("g++ -O2 -flto");
}

Test(symbols_names, cpp_by_clang)
{
    check_cpp("clang++-22 -O1 -gdwarf-4 -fstandalone-debug");
}

Test(symbols_names, a_declared_type_is_not_taken_for_its_namesake)
{
    scratch_write("a.cc", "namespace other { struct Impl { int first, level; } impl; }\n"
                          "struct Impl; extern Impl real; Impl *handle = &real;\n" MAIN);
    scratch_write("b.cc", "struct Impl { int level, second; } real = { 1, 2 };\n");
    struct watched watched = build_and_run("g++ -w -g a.cc b.cc -o program");
    CHECK(&watched, { "handle->level", "1" });
    watched_free(&watched);
}

Test(symbols_names, inlined_functions_are_found_in_split_units)
{
    scratch_write("a.c", "volatile int sink;\nstatic void bump(void) { sink++; }\n"
                         "int main(void) { bump(); }\n");
    run_ok("gcc -O2 -g -gsplit-dwarf a.c -o program && "
           "countertop list functions bump --elf program | grep 'inlined away'");
}

Test(symbols_names, source_files_of_one_name_are_told_apart)
{
    run_ok("mkdir disk net");
    scratch_write("disk/util.c", "static volatile int count = 1;\n" MAIN);
    scratch_write("net/util.c", "static volatile int count = 2;\n");
    struct watched watched = build_and_run("gcc -w -g disk/util.c net/util.c -o program");
    CHECK(&watched, { "util.c:count", "!disk/util.c:count, net/util.c:count" },
          { "net/util.c:count", "2" });
    expect_has(run_ok("countertop list variables count --elf program"), "disk/util.c:count");
    watched_free(&watched);
}

Test(symbols_names, rust)
{
    if (run("command -v rustc").status)
        cr_skip_test("needs rustc");
    /* Commands have the scratch folder for a home, where rustup would find no toolchain. */
    setenv("RUSTUP_HOME", ct_show("%s/.rustup", ct_or(getenv("HOME"), "")).text, false);
    scratch_write(
        "app.rs",
        "#![allow(dead_code)]\nuse std::sync::atomic::*;\n"
        "mod stats { use super::*; #[used] pub static HITS: AtomicU64 = AtomicU64::new(1); }\n"
        "enum Phase { Idle, Busy } struct Ring { head: u8, span: (i16, f32), phase: Phase }\n"
        "#[used] static mut RING: Ring = Ring { head: 2, span: (-3, 4.5), phase: Phase::Busy };\n"
        "#[used] static LIMIT: &u32 = &5;\n"
        "fn main() { #[used] static LOOPS: AtomicI32 = AtomicI32::new(-6);\n"
        "  for _ in std::io::stdin().lines() { println!(\"ok\"); } }\n");
    struct watched watched = build_and_run("rustc -g app.rs -o program");
    CHECK(&watched, { "app::stats::HITS", "1" }, { "HITS", "1" }, { "app::RING.head", "2" },
          { "RING.span.0", "-3" }, { "RING.span.1", "4.5" }, { "RING.phase", "Busy" },
          { "*LIMIT", "5" }, { "app::main::LOOPS", "-6" });
    watched_free(&watched);

    watched = build_and_run("rustc app.rs -o program");
    CHECK(&watched, { "app::stats::HITS", "1" });
    watched_free(&watched);
}

Test(symbols_names, no_text_upsets_the_parser)
{
    static const char *const pieces[] = { "table",
                                          "handle",
                                          "tick",
                                          "a.c",
                                          "(",
                                          ")",
                                          "[",
                                          "]",
                                          "..",
                                          ".",
                                          "->",
                                          "*",
                                          "&",
                                          ":",
                                          "::",
                                          "+",
                                          "-",
                                          "<",
                                          ">",
                                          "0",
                                          "2",
                                          "int",
                                          " ",
                                          "first",
                                          "\xff",
                                          "99999999999999999999",
                                          "struct opaque",
                                          "(char *)" };
    write_c_program();
    struct watched watched = build_and_run("gcc -w -g -static a.c b.c -o program");
    uint64_t seed = 4;
    size_t found = 0;
    for (int i = 0; i < 3000; i++) {
        struct ct_shown text = ct_show("%s", i % 2 ? "table" : "");
        for (uint64_t length = random_below(&seed, 7); length > 0; length--)
            text = ct_show("%s%s", text.text, pieces[random_below(&seed, CT_COUNT(pieces))]);
        char *said = answer(watched.rig->host.target, (struct ct_query){ .expression = text.text });
        cr_assert(*said, "nothing was said of `%s`", text.text);
        found += !strchr(said, '(');
        free(said);
    }
    cr_expect_gt(found, 100);
    watched_free(&watched);
}

static bool accept_variable(struct ct_variable_lister *lister, const char *name,
                            const char *type_name, const struct ct_scalar *scalar, bool is_loaded)
{
    (void)lister, (void)scalar, (void)is_loaded;
    cr_assert(name && type_name);
    return true;
}

Test(symbols_names, a_damaged_file_gives_an_answer_or_an_error)
{
    write_c_program();
    run_ok("gcc -w -O2 -g a.c b.c -o program 2>&1");
    ct_bytes whole = { 0 };
    int fd = ct_open("%s", scratch("program"));
    size_t size = (size_t)lseek(fd, 0, SEEK_END), answered = 0;
    cr_assert_not_null(ct_reread(fd, &whole));
    ct_close(&fd);

    const char *path = scratch("damaged");
    const char *expressions[] = { "table", "*handle", "tick::count", "nine", "b.c:twin", "absent" };
    uint64_t seed = (uint64_t)atoi(ct_or(getenv("SEED"), "0"));
    for (int round = 0; round < 400; round++) {
        FILE *file = fopen(path, "we");
        fwrite(whole.at, 1, round % 16 ? size : random_below(&seed, size), file);
        /* The headers come first, and the symbols and debug information last. */
        for (int i = 0; i < 8; i++) {
            fseek(file,
                  (long)(i ? size - random_below(&seed, size / 3) : random_below(&seed, 2048)),
                  SEEK_SET);
            fputc((int)random_below(&seed, 256), file);
        }
        fclose(file);

        struct ct_error err;
        struct ct_target *target = ct_target_new_file(path, &err);
        if (!target)
            continue;
        cr_assert(
            ct_target_list(target, &(struct ct_variable_lister){ NULL, accept_variable }, &err));
        for (size_t i = 0; i < CT_COUNT(expressions); i++) {
            char *said = answer(target, (struct ct_query){ .expression = expressions[i] });
            answered += !strchr(said, '(');
            free(said);
        }
        struct ct_code_name name;
        ct_target_describe(target, 0x1040 + random_below(&seed, 0x200), &name);
        cr_assert(*name.function);
        ct_target_free(target);
    }
    cr_expect_gt(answered, 400);
    ct_vec_free(&whole);
}
