/* Queues are made with profiling, and then answer as if they had only what was asked for. */
#include "probe/opencl/layer.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#define MOST_PROPERTIES 64
#define MOST_DEVICES 64

/* It is kept until its address is another queue's, since its events may outlive the last release.
 */
struct queue {
    cl_command_queue handle;
    uint64_t number;
    bool is_hiding, is_announced;
    size_t property_count; /* as the program gave them, with the final 0 */
    cl_queue_properties properties[MOST_PROPERTIES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *queues; /* a tsearch tree */

static int by_handle(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)*(const cl_command_queue *)a;
    uintptr_t right = (uintptr_t)*(const cl_command_queue *)b;
    return (left > right) - (left < right);
}

static struct queue *find(cl_command_queue handle)
{
    pthread_mutex_lock(&lock);
    struct queue **found = tfind(&handle, &queues, by_handle), *queue = found ? *found : NULL;
    pthread_mutex_unlock(&lock);
    return queue;
}

static void remember(struct queue made)
{
    static uint64_t count;
    struct queue *fresh = made.handle ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return;
    *fresh = made;
    pthread_mutex_lock(&lock);
    struct queue **slot = tsearch(fresh, &queues, by_handle), *kept = slot ? *slot : NULL;
    made.number = ++count;
    if (kept)
        *kept = made;
    pthread_mutex_unlock(&lock);
    if (kept != fresh)
        free(fresh);
}

/* Two cards of one model differ only in their place on their platform. */
static uint32_t place_of(cl_device_id device)
{
    cl_platform_id platform = NULL;
    cl_device_id devices[MOST_DEVICES] = { 0 };
    ct_cl_next->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    ct_cl_next->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, NULL);
    for (uint32_t i = 0; i < MOST_DEVICES; i++)
        if (devices[i] == device)
            return i;
    return 0;
}

static bool announce(const struct queue *queue)
{
    cl_device_id device = NULL;
    char name[CT_CL_LONGEST_TEXT] = "";
    ct_cl_next->clGetCommandQueueInfo(queue->handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    ct_cl_next->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    return ct_outlet_put(
        (struct ct_cl_record){ CT_CL_QUEUE, .id = place_of(device), .queue = queue->number }, name);
}

uint64_t ct_cl_queue_number(cl_command_queue handle)
{
    struct queue *queue = find(handle);
    if (queue && !__atomic_load_n(&queue->is_announced, __ATOMIC_ACQUIRE) && announce(queue))
        __atomic_store_n(&queue->is_announced, true, __ATOMIC_RELEASE);
    return queue ? queue->number : 0;
}

/* ---- Making them ---- */

static cl_command_queue finish_making(const char *call, struct queue made, cl_int status,
                                      cl_int *status_out)
{
    remember(made);
    ct_cl_check_making(call, status, status_out);
    return made.handle;
}

static cl_command_queue create(cl_context context, cl_device_id device,
                               cl_command_queue_properties bits, cl_int *status_out)
{
    cl_int status = CL_SUCCESS;
    struct queue made = { 0 };
    if (!(bits & CL_QUEUE_PROFILING_ENABLE))
        made.handle = ct_cl_next->clCreateCommandQueue(context, device,
                                                       bits | CL_QUEUE_PROFILING_ENABLE, &status);
    if (!(made.is_hiding = made.handle))
        made.handle = ct_cl_next->clCreateCommandQueue(context, device, bits, &status);
    return finish_making("clCreateCommandQueue", made, status, status_out);
}

/* Keeps the program's list, and makes one with profiling. False if there is no need or no room. */
static bool add_profiling(struct queue *made, const cl_queue_properties *given,
                          cl_queue_properties *changed)
{
    size_t count = 0, bits = SIZE_MAX;
    for (; given && given[count]; count += 2)
        bits = given[count] == CL_QUEUE_PROPERTIES ? count + 1 : bits;
    if (count + 3 > MOST_PROPERTIES)
        return false;
    made->property_count = given ? count + 1 : 0;
    for (size_t i = 0; i < count; i++)
        made->properties[i] = changed[i] = given[i];
    if (bits == SIZE_MAX) {
        changed[count] = CL_QUEUE_PROPERTIES;
        bits = count + 1;
    }
    bool is_needed = !(changed[bits] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
    changed[bits] |= CL_QUEUE_PROFILING_ENABLE;
    return is_needed;
}

static cl_command_queue create_with(cl_context context, cl_device_id device,
                                    const cl_queue_properties *given, cl_int *status_out)
{
    cl_int status = CL_SUCCESS;
    struct queue made = { 0 };
    cl_queue_properties changed[MOST_PROPERTIES] = { 0 };
    if (add_profiling(&made, given, changed))
        made.handle =
            ct_cl_next->clCreateCommandQueueWithProperties(context, device, changed, &status);
    if (!(made.is_hiding = made.handle))
        made.handle =
            ct_cl_next->clCreateCommandQueueWithProperties(context, device, given, &status);
    return finish_making("clCreateCommandQueueWithProperties", made, status, status_out);
}

/* ---- Hiding ---- */

static cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info what, size_t room,
                             void *out, size_t *size_out)
{
    const struct queue *queue = find(handle);
    bool is_hiding = queue && queue->is_hiding;
    if (is_hiding && what == CL_QUEUE_PROPERTIES_ARRAY &&
        ct_cl_next->clGetCommandQueueInfo(handle, what, 0, NULL, &(size_t){ 0 }) == CL_SUCCESS)
        return ct_cl_answer(queue->properties, queue->property_count * sizeof *queue->properties,
                            room, out, size_out);
    cl_int status = ct_cl_next->clGetCommandQueueInfo(handle, what, room, out, size_out);
    if (is_hiding && what == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && out)
        *(cl_command_queue_properties *)out &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

static cl_int set_queue_property(cl_command_queue handle, cl_command_queue_properties bits,
                                 cl_bool enable, cl_command_queue_properties *old)
{
    struct queue *queue = find(handle);
    cl_int status = ct_cl_next->clSetCommandQueueProperty(handle, bits, enable, old);
    if (status != CL_SUCCESS || !queue || !queue->is_hiding)
        return status;
    if (old)
        *old &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    queue->is_hiding = !(bits & CL_QUEUE_PROFILING_ENABLE);
    return status;
}

static cl_int get_profiling_info(cl_event event, cl_profiling_info what, size_t room, void *out,
                                 size_t *size_out)
{
    cl_command_queue handle = NULL;
    ct_cl_next->clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL);
    const struct queue *queue = find(handle);
    return queue && queue->is_hiding
               ? CL_PROFILING_INFO_NOT_AVAILABLE
               : ct_cl_next->clGetEventProfilingInfo(event, what, room, out, size_out);
}

void ct_cl_hook_queues(cl_icd_dispatch *table)
{
    table->clCreateCommandQueue = create;
    table->clCreateCommandQueueWithProperties = create_with;
    table->clGetCommandQueueInfo = get_queue_info;
    table->clSetCommandQueueProperty = set_queue_property;
    table->clGetEventProfilingInfo = get_profiling_info;
}
