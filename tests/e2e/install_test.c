/* What `make install` leaves, used from outside the checkout. */
#include "engine/settings.h"
#include "support/recorded.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <unistd.h>

#define MAKE \
    "env -u MAKEFLAGS make -sC $SOURCE BUILD=" BUILD_DIR " DESTDIR=$PWD/root PREFIX=/opt/ct "
#define ROOT "root/opt/ct"

static const char *complete(const char *words)
{
    return run_ok("bash -c '. " ROOT "/share/bash-completion/completions/countertop; "
                  "COMP_WORDS=(countertop %s); ((COMP_CWORD = ${#COMP_WORDS[@]} - 1)); "
                  "_countertop countertop \"${COMP_WORDS[@]: -1}\" \"${COMP_WORDS[@]: -2:1}\"; "
                  "echo ${COMPREPLY[*]}'",
                  words);
}

static void expect_every_option(void)
{
    const char *manual = run_ok("sed 's/\\\\-/-/g' " ROOT "/share/man/man1/countertop.1");
    expect_has(manual, "\\fBopenocd\\fR\n");
    expect_has(manual, "\\fIpassive=\\fR ");
    char *offered = ct_format("%s%s%s%s%s%s%s%s", complete("-"), complete("record -"),
                              complete("stat -"), complete("report -"), complete("diff -"),
                              complete("export -"), complete("annotate -"), complete("list -"));
    for (const struct ct_setting *setting = ct_setting_table; setting->name; setting++) {
        expect_has(manual, ct_show("--%s", setting->name).text);
        expect_has(offered, ct_show("--%s", setting->name).text);
    }
    free(offered);
}

Test(install, everything_arrives_works_and_goes_again)
{
    run_ok("mkdir -p " ROOT "/bin && touch " ROOT "/bin/other && " MAKE "install");
    run_ok("cc -std=c11 -Wall -Wextra -Wconversion -Werror -shared -fPIC -Wl,--no-undefined "
           "-I" ROOT "/include " ROOT "/share/doc/countertop/example-plugin.c -o space.so");
    expect_has(
        run_ok("%s" ROOT "/bin/countertop stat --report - -s space.so,path=/ -- true", as_user()),
        "space.free{/}");

    expect_has(run_ok("cat " ROOT "/lib/systemd/system/countertop.service"),
               "\nExecStart=/opt/ct/bin/countertop record -o /var/lib/countertop/ --keep");
    cr_expect_str_empty(run_ok("find root -name '*.wants'"));
    expect_has(run_ok("cat " ROOT "/share/man/man1/countertop.1"),
               "\\fB\\-\\-fail\\-above GLOB=PERCENT\\fR\n"
               "\\&exit with status 1 if such a signal grew by more\n.br\nFor diff, compare.\n");
    cr_expect_str_eq(complete("rec"), "record\n");
    cr_expect_str_eq(complete("diff --fa"), "--fail-above\n");
    cr_expect_str_eq(complete("list sn"), "snapshots\n");
    cr_expect_str_eq(complete("stat -s life"), "lifecycle\n");
    cr_expect_str_eq(complete("-s perf,cg"), "perf,cgroup=\n");
    expect_every_option();

    run_ok(MAKE "uninstall");
    cr_expect_str_eq(run_ok("find root ! -type d -o -name '*countertop*'"), ROOT "/bin/other\n");
}

Test(install, zsh_completes_verbs_options_sources_and_the_command_to_launch)
{
    static const char *const cases[][2] = {
        { "rec", "record" },
        { "--prof", "--profile" },
        { "diff a --v", "diff a --vs" },
        { "list snap", "list snapshots" },
        { "-s perf,cg", "-s perf,cgroup=" },
        { "stat -- sha256su", "stat -- sha256sum" },
        { "-- countertop doc", "-- countertop doctor" },
    };
    run_ok(
        "mkdir functions && cp $SOURCE/doc/packaging/completion.zsh functions/_countertop && "
        "echo 'fpath+=~/functions; autoload compinit; compinit -u -D; bindkey -e; PS1=\"ready> \"' "
        ">.zshrc");
    struct term *term = term_start(100, 20, "exec zsh --no-globalrcs");
    term_await(term, "ready>");
    for (size_t i = 0; i < CT_COUNT(cases); i++)
        term_expect(term, ct_show("\025countertop %s\t", cases[i][0]).text,
                    ct_show("ready> countertop %s", cases[i][1]).text);
    term_free(term);
}

Test(install, it_refuses_to_run_setuid)
{
    if (getuid() != 0)
        cr_skip_test("changing the effective user needs root");
    as_user();
    struct ran ran =
        run("cp " BUILD_DIR "/countertop . && setpriv --ruid=65534 ./countertop stat touch ran");
    cr_expect_neq(ran.status, 0);
    expect_has(ran.err, "must not be setuid");
    run_ok("test ! -e ran");
}

Test(install, new_flags_build_again_but_installing_does_not)
{
#define OWN_MAKE "env -i PATH=\"$PATH\" make -C $SOURCE BUILD=$PWD/build "
#define LIBRARY " $PWD/build/libcountertop.so"
    run_ok(OWN_MAKE "CFLAGS=-O0" LIBRARY);
    expect_has(run_ok(OWN_MAKE "CFLAGS='-O0 -DNEW=\\$$X'" LIBRARY), "probes.c");
    expect_lacks(run_ok(OWN_MAKE "CFLAGS='-O0 -DNEW=\\$$X' $PWD/build/libcountertop.a"),
                 "probes.c");
    expect_lacks(run_ok(OWN_MAKE "PREFIX=$PWD/root install-library"), "probes.c");
    expect_has(run_ok("cat root/lib/pkgconfig/countertop.pc"), scratch("root"));
}
