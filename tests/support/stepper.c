#include "support/stepper.h"

#include "base/file.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_and_exec(const char *command)
{
    char *words[64] = { 0 }, *rest = ct_strdup(command), go;
    for (size_t i = 0; rest && i + 1 < CT_COUNT(words); i++)
        words[i] = strsep(&rest, " ");
    if (words[0] && read(STDIN_FILENO, &go, 1) == 1)
        execvp(words[0], words);
    _exit(127);
}

struct stepper stepper_hold(const char *command)
{
    int to[2], from[2];
    cr_assert_eq(pipe2(to, O_CLOEXEC) | pipe2(from, O_CLOEXEC), 0);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(to[0], STDIN_FILENO);
        dup2(from[1], STDOUT_FILENO);
        close(to[1]);
        wait_and_exec(command);
    }
    close(to[0]);
    close(from[1]);
    return (struct stepper){ pid, to[1], from[0] };
}

bool stepper_step(struct stepper *stepper)
{
    cr_assert_eq(write(stepper->to, "\n", 1), 1);
    char byte;
    while (read(stepper->from, &byte, 1) == 1)
        if (byte == '\n')
            return true;
    siginfo_t ended;
    waitid(P_PID, (id_t)stepper->pid, &ended, WEXITED | WNOWAIT);
    return false;
}

int stepper_finish(struct stepper *stepper)
{
    ct_close(&stepper->to);
    int status = 0;
    waitpid(stepper->pid, &status, 0);
    ct_close(&stepper->from);
    return status;
}
