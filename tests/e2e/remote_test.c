/* A board that is watched over ssh, played by a real sshd on loopback. */
#include "support/ports.h"
#include "support/recorded.h"
#include "support/scratch.h"
#include "support/term.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

/* A login that prints something, as many do, and then the recorder. Its id goes in a file. */
#define SENDER                                                                           \
    "ssh -n -F ssh_config board \"cd $PWD; echo Welcome; echo \\$\\$ >sender; exec env " \
    "HOME=$PWD " BUILD_DIR "/countertop record -o - -i 20ms -d 1m\" 2>news"

static pid_t sshd;

static void start_sshd(void)
{
    if (access("/usr/sbin/sshd", X_OK) != 0)
        cr_skip_test("`.ci/packages servers` installs sshd");
    if (run("getent passwd $(id -u) | grep -Ev '/(nologin|false)$'").status)
        cr_skip_test("this account cannot log in");
    int port = free_port();
    run_ok("mkdir -p /run/sshd 2>/dev/null; for key in host user; do "
           "ssh-keygen -qt ed25519 -N '' -f $key; done; echo \"board $(cat host.pub)\" >known");
    scratch_write("sshd_config",
                  "ListenAddress 127.0.0.1:%d\nHostKey %s\nAuthorizedKeysFile %s\nPidFile none\n"
                  "StrictModes no\nAuthenticationMethods publickey\n",
                  port, scratch("host"), scratch("user.pub"));
    scratch_write("ssh_config",
                  "HostName 127.0.0.1\nPort %d\nHostKeyAlias board\nUserKnownHostsFile known\n"
                  "IdentityFile user\nIdentityAgent none\nBatchMode yes\n",
                  port);
    sshd = run_start("exec /usr/sbin/sshd -De -f $PWD/sshd_config 2>sshd.log");
    run_until("grep listening sshd.log");
}

static void stop_sshd(void)
{
    if (sshd)
        recorder_end(sshd, SIGTERM);
}

TestSuite(remote, .init = start_sshd, .fini = stop_sshd);

static pid_t sender(void)
{
    return (pid_t)strtol(run_ok("cat sender"), NULL, 10);
}

Test(remote, the_copy_has_the_last_moments_of_a_board_that_froze)
{
    struct term *term = term_start(100, 30, SENDER " | countertop -o copy.ctr -");
    term_await(term, "cpu0");
    recorder_snapshot(sender(), 1);
    kill(sender(), SIGSTOP);
    term_await(term, "no data for");
    run_until("countertop list snapshots --in copy.ctr | grep '^1 '");
    kill(sender(), SIGKILL);
    term_await(term, "cut short");
    term_type(term, "q");
    cr_expect_eq(term_wait(term), 0);
    term_free(term);
    const char *report = run_ok("countertop report copy.ctr");
    cr_expect(ct_starts_with(report, "The last moments"), "%s", report);
    expect_lacks(report, "damaged");
}

Test(remote, the_sender_ends_when_the_link_does)
{
    pid_t link = run_start("exec " SENDER " >copy.ctr");
    run_until(HOLDS("copy.ctr", "memory.used"));
    recorder_end(link, SIGKILL);
    run_until("! grep 'State:.[RSD]' /proc/%d/status", sender());
}
