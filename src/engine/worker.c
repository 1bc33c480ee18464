#include "engine/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <poll.h>
#include <sys/prctl.h>

/* An agent, as its worker sees it. */
struct duty {
    struct ct_agent *agent;
    bool is_open, is_stopped, is_failing;
    size_t items;
    int64_t due_ns, polled_ns, planned_every_ns;
};

typedef CT_VEC(struct ct_order) orders;

struct ct_worker {
    pthread_t thread;
    int own_bell, main_bell;
    CT_VEC(struct duty) duties;
    CT_VEC(struct pollfd) fds;
    int64_t origin_ns; /* beats fall on multiples of the interval from here; 0 until CT_ORDER_GO */
    bool is_closed;

    pthread_mutex_t lock; /* guards the orders, which own their items */
    orders orders;
    _Atomic size_t undone;
};

static struct ct_host *begin_call(struct duty *duty)
{
    struct ct_agent *agent = duty->agent;
    if (!(agent->source.flags & CT_SOURCE_BUFFERED))
        agent->settled_ns = duty->polled_ns;
    agent->busy_since_ns = agent->host.now_ns = ct_now_ns();
    return &agent->host;
}

/* A source that takes items has nothing to do while it has none. */
static bool is_active(const struct duty *duty)
{
    const struct ct_agent *agent = duty->agent;
    return duty->is_open && !duty->is_stopped &&
           (!agent->source.add || duty->items || agent->source.flags & CT_SOURCE_QUICK ||
            !agent->source.defaults);
}

static void end_call(struct duty *duty)
{
    struct ct_agent *agent = duty->agent;
    bool lags = agent->source.flags & CT_SOURCE_BUFFERED && is_active(duty);
    agent->settled_ns = lags ? duty->polled_ns - 5 * CT_MS : CT_FOREVER;
    agent->busy_since_ns = 0;
}

/* Sources with the same interval keep the same beat, so that their samples line up and the machine
 * wakes once for all of them. */
static void plan(const struct ct_worker *worker, struct duty *duty, int64_t after_ns)
{
    int64_t every_ns = duty->planned_every_ns = duty->agent->every_ns;
    duty->due_ns = every_ns ? after_ns + every_ns - (after_ns - worker->origin_ns) % every_ns : 0;
}

static void poll_source(struct duty *duty)
{
    struct ct_agent *agent = duty->agent;
    struct ct_host *host = begin_call(duty);
    struct ct_error err = { .cause = "it could not be read" };
    agent->is_brief = !(agent->source.flags & CT_SOURCE_BUFFERED) &&
                      host->now_ns - duty->polled_ns < agent->every_ns / 2;
    duty->polled_ns = host->now_ns;
    bool ok = agent->source.poll(host, &err);
    agent->is_brief = false;
    if (!ok)
        ct_agent_interrupt(agent, CT_EDGE_NONE);
    if (ok == duty->is_failing)
        ct_agent_tell(agent, CT_NOTICE_STATUS, NULL, 0, ok ? NULL : &err);
    duty->is_failing = !ok;
    end_call(duty);
}

/* ---- Orders ---- */

static void add_item(struct duty *duty, const char *item, bool is_default)
{
    struct ct_agent *agent = duty->agent;
    struct ct_error err = { .cause = "its source is not working" };
    bool added = duty->is_open && agent->source.add && agent->source.add(&agent->host, item, &err);
    duty->items += added;
    ct_agent_tell(agent, CT_NOTICE_ADDED, item, is_default, added ? NULL : &err);
}

static void add_defaults(struct duty *duty)
{
    struct ct_agent *agent = duty->agent;
    ct_strings items = { 0 };
    if (duty->is_open && agent->source.defaults)
        ct_text_split(&items, ct_or(agent->source.defaults(&agent->host), ""));
    ct_each(item, &items)
        add_item(duty, *item, true);
    ct_strings_free(&items);
}

static void open_source(struct duty *duty)
{
    struct ct_agent *agent = duty->agent;
    struct ct_error err = { .cause = "it could not be opened" };
    agent->every_ns = agent->host.interval_ns;
    ct_agent_tell(agent, CT_NOTICE_STATUS, NULL, 0, NULL);
    duty->is_open = !agent->source.open || agent->source.open(&agent->host, &err);
    if (!duty->is_open)
        ct_agent_tell(agent, CT_NOTICE_ADDED, NULL, 0, &err);
}

static void control(struct duty *duty, enum ct_control control)
{
    struct ct_agent *agent = duty->agent;
    if (!duty->is_open || duty->is_stopped == (control == CT_STOP))
        return;
    duty->is_stopped = control == CT_STOP;
    if (agent->source.control)
        agent->source.control(&agent->host, control);
    if (duty->is_stopped)
        ct_agent_interrupt(agent, CT_EDGE_NONE);
}

static void carry_out(struct ct_worker *worker, struct duty *duty, const struct ct_order *order)
{
    struct ct_agent *agent = duty->agent;
    bool takes_last_reading = order->type == CT_ORDER_CLOSE || order->type == CT_ORDER_STOP ||
                              order->type == CT_ORDER_REMOVE;
    if ((order->type == CT_ORDER_POLL || takes_last_reading) && is_active(duty))
        poll_source(duty);
    struct ct_host *host = begin_call(duty);
    if (order->type == CT_ORDER_OPEN) {
        open_source(duty);
    } else if (order->type == CT_ORDER_GO) {
        host->began_ns = order->time_ns;
    } else if (order->type == CT_ORDER_ADD) {
        add_item(duty, order->item, false);
    } else if (order->type == CT_ORDER_DEFAULTS) {
        add_defaults(duty);
    } else if (order->type == CT_ORDER_REMOVE && duty->items && agent->source.remove) {
        agent->source.remove(host, order->item);
        duty->items--;
    } else if (order->type == CT_ORDER_STOP || order->type == CT_ORDER_START) {
        control(duty, order->type == CT_ORDER_STOP ? CT_STOP : CT_START);
    } else if (order->type == CT_ORDER_CLOSE && duty->is_open) {
        if (agent->source.close)
            agent->source.close(host);
        ct_agent_tell_losses(agent);
        duty->is_open = false;
    }
    end_call(duty);
    if (worker->origin_ns)
        plan(worker, duty, CT_MAX(host->now_ns, duty->polled_ns + agent->every_ns / 2));
}

static void take_orders(struct ct_worker *worker)
{
    ct_bell_hush(worker->own_bell);
    pthread_mutex_lock(&worker->lock);
    orders taken = worker->orders;
    worker->orders = (orders){ 0 };
    pthread_mutex_unlock(&worker->lock);
    ct_each(order, &taken) {
        if (order->type == CT_ORDER_OPEN)
            ct_push(&worker->duties, (struct duty){ .agent = order->agent });
        if (order->type == CT_ORDER_GO)
            worker->origin_ns = order->time_ns;
        worker->is_closed |= order->type == CT_ORDER_CLOSE;
        ct_each(duty, &worker->duties)
            if (!order->agent || order->agent == duty->agent)
                carry_out(worker, duty, order);
        free((char *)order->item);
    }
    if (taken.count && atomic_fetch_sub(&worker->undone, taken.count) == taken.count)
        ct_bell_ring(worker->main_bell);
    ct_vec_free(&taken);
}

/* ---- The thread ---- */

/* True if there are orders. */
static bool wait_for_work(struct ct_worker *worker)
{
    int64_t due_ns = CT_FOREVER;
    bool has_fds = false;
    worker->fds.count = 0;
    ct_each(duty, &worker->duties) {
        bool is_running = is_active(duty) && worker->origin_ns;
        has_fds |= ct_push(&worker->fds,
                           (struct pollfd){ is_running ? duty->agent->poll_fd : -1, POLLIN, 0 })
                       ->fd >= 0;
        due_ns = is_running ? CT_MIN(due_ns, duty->due_ns) : due_ns;
    }
    const struct pollfd *bell =
        ct_push(&worker->fds, (struct pollfd){ worker->own_bell, POLLIN, 0 });
    int64_t wait_ns = due_ns - ct_now_ns();
    struct timespec timeout = ct_timespec(CT_MAX(wait_ns, 0));
    if (wait_ns > 0 || has_fds)
        ppoll(worker->fds.at, worker->fds.count, due_ns == CT_FOREVER ? NULL : &timeout, NULL);
    return bell->revents || worker->undone;
}

static void *work(void *argument)
{
    struct ct_worker *worker = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    while (!worker->is_closed) {
        if (wait_for_work(worker)) {
            take_orders(worker);
            continue;
        }
        int64_t now_ns = ct_now_ns();
        for (size_t i = 0; i < worker->duties.count; i++) {
            struct duty *duty = &worker->duties.at[i];
            bool is_due = duty->due_ns <= now_ns;
            if (!is_active(duty) || !worker->origin_ns || !(is_due || worker->fds.at[i].revents))
                continue;
            poll_source(duty);
            if (is_due || duty->planned_every_ns != duty->agent->every_ns)
                plan(worker, duty, duty->polled_ns);
        }
    }
    return NULL;
}

struct ct_worker *ct_worker_new(const char *name, int bell)
{
    struct ct_worker *worker = ct_new(struct ct_worker);
    worker->own_bell = ct_bell_new();
    worker->main_bell = bell;
    pthread_mutex_init(&worker->lock, NULL);
    worker->thread = ct_thread_start(name, work, worker);
    return worker;
}

void ct_worker_order(struct ct_worker *worker, struct ct_order order)
{
    order.item = ct_strdup_or_null(order.item);
    pthread_mutex_lock(&worker->lock);
    ct_push(&worker->orders, order);
    worker->undone++;
    pthread_mutex_unlock(&worker->lock);
    ct_bell_ring(worker->own_bell);
}

bool ct_worker_is_done(struct ct_worker *worker)
{
    return !worker->undone;
}

void ct_worker_free(struct ct_worker *worker)
{
    pthread_join(worker->thread, NULL);
    ct_close(&worker->own_bell);
    ct_vec_free(&worker->duties);
    ct_vec_free(&worker->fds);
    free(worker);
}
