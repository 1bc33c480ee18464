/* The least that a dashboard at 10 Hz can do: scroll three traces through ncurses, and read the CPU
 * clock of each process that was there at its start. */
#include "base/clock.h"
#include "base/file.h"

#include <curses.h>
#include <locale.h>
#include <math.h>

enum {
    TRACES = 3,
    TRACE_ROWS = 6,
    POLLS_IN_CELL = 2, /* a Braille character is two dots wide */
};

typedef CT_VEC(clockid_t) clocks;

static clocks find_clocks(void)
{
    clocks found = { 0 };
    ct_strings names = { 0 };
    ct_list_folder(&names, "/proc");
    ct_each(name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        clockid_t clock;
        if (pid && clock_getcpuclockid(pid, &clock) == 0)
            ct_push(&found, clock);
    }
    ct_strings_free(&names);
    return found;
}

static void draw_trace(int trace, int first_cell)
{
    static const char *const dots[] = { "⠉", "⠒", "⠤", "⣀" };
    for (int x = 0; x < COLS; x++) {
        double level = 0.5 + 0.49 * sin((first_cell + x) / (5.0 + 2 * trace));
        int dot = (int)(level * (TRACE_ROWS * 4));
        mvaddstr(trace * TRACE_ROWS + dot / 4, x, dots[dot % 4]);
    }
}

int main(void)
{
    clocks all = find_clocks();
    setlocale(LC_ALL, "");
    initscr();
    for (int poll = 0; refresh() == OK; poll++) {
        ct_sleep_ns(100 * CT_MS);
        ct_each(clock, &all)
            clock_gettime(*clock, &(struct timespec){ 0 });
        erase();
        for (int trace = 0; trace < TRACES; trace++)
            draw_trace(trace, poll / POLLS_IN_CELL);
    }
    ct_vec_free(&all);
    return endwin() != OK;
}
