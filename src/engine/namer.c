#include "engine/namer.h"

#include "base/thread.h"
#include "target/target.h"

struct question {
    uint32_t place;
    uint64_t address;
};

struct answer {
    uint32_t place;
    struct ct_code_name name;
};

struct ct_namer {
    struct ct_target *target;
    struct ct_catalog *catalog;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t asked;
    CT_VEC(struct question) questions;
    CT_VEC(struct answer) answers;
    bool closing;
};

static void *answer_questions(void *argument)
{
    struct ct_namer *namer = argument;
    pthread_mutex_lock(&namer->lock);
    while (namer->questions.count || !namer->closing) {
        if (!namer->questions.count) {
            pthread_cond_wait(&namer->asked, &namer->lock);
            continue;
        }
        struct question question = namer->questions.at[--namer->questions.count];
        struct answer answer = { .place = question.place };
        pthread_mutex_unlock(&namer->lock);
        ct_target_describe(namer->target, question.address, &answer.name);
        pthread_mutex_lock(&namer->lock);
        ct_push(&namer->answers, answer);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

struct ct_namer *ct_namer_new(struct ct_target *target, struct ct_catalog *catalog)
{
    struct ct_namer *namer = ct_new(struct ct_namer);
    *namer = (struct ct_namer){ target, catalog, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .asked = PTHREAD_COND_INITIALIZER };
    return namer;
}

uint32_t ct_namer_ask(struct ct_namer *namer, uint64_t address)
{
    if (!namer->target)
        return 0;
    if (!namer->has_thread)
        namer->thread = ct_thread_start("names", answer_questions, namer);
    namer->has_thread = true;
    uint32_t place = ct_catalog_add_place(namer->catalog);
    pthread_mutex_lock(&namer->lock);
    ct_push(&namer->questions, (struct question){ place, address });
    pthread_cond_signal(&namer->asked);
    pthread_mutex_unlock(&namer->lock);
    return place;
}

void ct_namer_deliver(struct ct_namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    ct_each(answer, &namer->answers)
        ct_catalog_name_place(namer->catalog, answer->place,
                              &(struct ct_location){ answer->name.function, answer->name.module,
                                                     answer->name.file, answer->name.line });
    namer->answers.count = 0;
    pthread_mutex_unlock(&namer->lock);
}

void ct_namer_free(struct ct_namer *namer)
{
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->closing = true;
    pthread_cond_signal(&namer->asked);
    pthread_mutex_unlock(&namer->lock);
    if (namer->has_thread)
        pthread_join(namer->thread, NULL);
    ct_namer_deliver(namer);
    ct_vec_free(&namer->questions);
    ct_vec_free(&namer->answers);
    free(namer);
}
