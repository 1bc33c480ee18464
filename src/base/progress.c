#include "base/progress.h"

#include "base/clock.h"

#include <unistd.h>

void ct_progress_update(struct ct_progress *progress, double done, double total)
{
    int64_t now_ns = ct_now_ns();
    if (now_ns < progress->next_ns)
        return;
    bool is_first = !progress->next_ns;
    progress->next_ns = now_ns + (is_first ? 500 : 100) * CT_MS;
    if (is_first || progress->is_hidden || total <= 0 || !isatty(STDERR_FILENO))
        return;
    static const char full_bar[] = "##############################";
    constexpr int BAR_WIDTH = sizeof full_bar - 1;
    double fraction = CT_CLAMP(done / total, 0, 1);
    ct_progress_end(progress);
    progress->shown_width =
        fprintf(stderr, "countertop: %s [%-*.*s] %3.0f%%\r", progress->doing, BAR_WIDTH,
                (int)(fraction * BAR_WIDTH), full_bar, 100 * fraction);
}

void ct_progress_end(struct ct_progress *progress)
{
    if (progress->shown_width > 0)
        fprintf(stderr, "\r%*s\r", progress->shown_width, "");
    progress->shown_width = 0;
}
