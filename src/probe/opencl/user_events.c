/* PoCL makes no callback for a command that fails because a user event has. So while a user event
 * is unsettled, new commands' events are held, to be asked how they did once it is. */
#include "probe/opencl/layer.h"

#include <pthread.h>
#include <stdlib.h>

struct held {
    cl_event event;
    uint32_t id;
};

struct holding {
    struct held *at;
    size_t count, room;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct holding holding;
static _Atomic long unsettled;

/* False if there is no memory. */
static bool hold(struct held held, bool *is_full)
{
    pthread_mutex_lock(&lock);
    if (holding.count == holding.room) {
        struct held *more = reallocarray(holding.at, 2 * holding.room + 64, sizeof *more);
        if (more)
            holding = (struct holding){ more, holding.count, 2 * holding.room + 64 };
    }
    bool fits = holding.count < holding.room;
    if (fits)
        holding.at[holding.count++] = held;
    *is_full = holding.count == holding.room;
    pthread_mutex_unlock(&lock);
    return fits;
}

/* The driver is never called under the lock: it may run a callback that enqueues. */
static void sweep(void)
{
    pthread_mutex_lock(&lock);
    struct holding swept = holding;
    holding = (struct holding){ 0 };
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < swept.count; i++) {
        struct held held = swept.at[i];
        cl_int status = CL_COMPLETE;
        ct_cl_next->clGetEventInfo(held.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                   &status, NULL);
        if (status < 0)
            ct_cl_done(held.event, status, held.id);
        if (status <= CL_COMPLETE || unsettled <= 0 || !hold(held, &(bool){ false }))
            ct_cl_next->clReleaseEvent(held.event);
    }
    free(swept.at);
}

void ct_cl_mind(cl_event event, uint32_t id)
{
    static _Atomic size_t since_sweep;
    bool is_full;
    if (unsettled <= 0)
        return;
    ct_cl_next->clRetainEvent(event);
    if (!hold((struct held){ event, id }, &is_full))
        ct_cl_next->clReleaseEvent(event);
    /* Often enough to bound what is held, and seldom enough to keep the work linear. */
    if (++since_sweep >= 32 && is_full) {
        since_sweep = 0;
        sweep();
    }
}

static cl_event create(cl_context context, cl_int *status_out)
{
    cl_event event = ct_cl_next->clCreateUserEvent(context, status_out);
    unsettled += event != NULL;
    return event;
}

static cl_int settle(cl_event event, cl_int outcome)
{
    cl_int status = ct_cl_next->clSetUserEventStatus(event, outcome);
    if (status == CL_SUCCESS && (--unsettled <= 0 || outcome < 0))
        sweep();
    return ct_cl_check("clSetUserEventStatus", status);
}

static cl_int get_event_info(cl_event event, cl_event_info what, size_t room, void *out,
                             size_t *size_out)
{
    cl_int status = ct_cl_next->clGetEventInfo(event, what, room, out, size_out);
    if (status != CL_SUCCESS || what != CL_EVENT_REFERENCE_COUNT || !out)
        return status;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < holding.count; i++)
        *(cl_uint *)out -= holding.at[i].event == event;
    pthread_mutex_unlock(&lock);
    return status;
}

void ct_cl_hook_user_events(cl_icd_dispatch *table)
{
    table->clCreateUserEvent = create;
    table->clSetUserEventStatus = settle;
    table->clGetEventInfo = get_event_info;
}
