/* What the engine has to tell the user. The screen shows it, and without one it is printed. */
#pragma once

#include "base/vec.h"

struct ct_message {
    bool is_problem;
    struct ct_error words; /* for good news, only the cause */
    const char *rule;      /* that the problem is in, or NULL; it lasts as long as the model */
    size_t at;             /* where in that */
};

struct ct_news {
    CT_VEC(struct ct_message) messages;
};

static inline void ct_news_problem(struct ct_news *news, const struct ct_error *problem)
{
    ct_push(&news->messages, (struct ct_message){ true, .words = *problem });
}

#define ct_news_say(news, ...)                                                            \
    ct_error_set(&ct_push(&(news)->messages, (struct ct_message){ 0 })->words, false, "", \
                 __VA_ARGS__)
