/* Every call that enqueues a kernel or moves data. */
#include "probe/opencl/layer.h"

#include "base/clock.h"

#include <stdlib.h>

/* A driver may wake the program before it makes the last callbacks. */
#define EXIT_PATIENCE_NS (100 * CT_MS)

struct command {
    uint32_t id; /* 0 if it is not followed */
    cl_event own, *event;
};

static _Atomic uint32_t last_id;
static _Atomic long outstanding;

static void await_callbacks(void)
{
    int64_t give_up_ns = ct_now_ns() + EXIT_PATIENCE_NS;
    while (outstanding && ct_outlet_is_open() && ct_now_ns() < give_up_ns)
        ct_sleep_ns(100 * CT_US);
}

static uint64_t device_time(cl_event event, cl_profiling_info which)
{
    cl_ulong ns = 0;
    return ct_cl_next->clGetEventProfilingInfo(event, which, sizeof ns, &ns, NULL) ? 0 : ns;
}

void ct_cl_done(cl_event event, cl_int status, uint32_t id)
{
    ct_outlet_put((struct ct_cl_record){ CT_CL_DONE, .status = status, .id = id,
                                         .queued = device_time(event, CL_PROFILING_COMMAND_QUEUED),
                                         .started = device_time(event, CL_PROFILING_COMMAND_START),
                                         .ended = device_time(event, CL_PROFILING_COMMAND_END) },
                  NULL);
    outstanding--;
}

static void on_complete(cl_event event, cl_int status, void *id)
{
    ct_cl_done(event, status, (uint32_t)(uintptr_t)id);
}

static void on_running(cl_event event, cl_int status, void *id)
{
    (void)event;
    if (status >= 0)
        ct_outlet_put((struct ct_cl_record){ CT_CL_RUNNING, .id = (uint32_t)(uintptr_t)id }, NULL);
}

/* Before the driver hears of it, since that call may never return. */
static void begin(struct command *command, cl_command_queue queue, enum ct_cl_kind kind,
                  uint64_t bytes, const char *name)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (!ct_outlet_is_open())
        return;
    /* Only now, so that it runs before the driver's own handlers take it apart. */
    if (!atomic_flag_test_and_set(&has_begun))
        atexit(await_callbacks);
    while (!(command->id = ++last_id))
        continue;
    command->event = command->event ? command->event : &command->own;
    ct_outlet_put((struct ct_cl_record){ CT_CL_ENQUEUED, (uint8_t)kind, .id = command->id,
                                         .queue = ct_cl_queue_number(queue), .bytes = bytes },
                  name);
    ct_outlet_await_disk();
}

static cl_int follow(const struct command *command, const char *call, cl_int status)
{
    void *id = (void *)(uintptr_t)command->id;
    if (command->id && status != CL_SUCCESS)
        ct_outlet_put((struct ct_cl_record){ CT_CL_REFUSED, .status = status, .id = command->id },
                      call);
    if (!command->id || status != CL_SUCCESS)
        return status;
    outstanding++;
    ct_cl_mind(*command->event, command->id);
    ct_cl_next->clSetEventCallback(*command->event, CL_RUNNING, on_running, id);
    if (ct_cl_next->clSetEventCallback(*command->event, CL_COMPLETE, on_complete, id))
        ct_cl_done(*command->event, CL_COMPLETE, command->id);
    if (command->own)
        ct_cl_next->clReleaseEvent(command->own);
    return status;
}

/* ---- Names and sizes ---- */

struct name {
    char text[CT_CL_LONGEST_TEXT];
};

/* A name that is too long for the buffer is refused whole, and not cut. */
static const char *name_of(cl_kernel kernel, struct name *name)
{
    size_t size = 0;
    if (!ct_cl_next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof *name, name, NULL))
        return name->text;
    ct_cl_next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *whole = size > sizeof *name ? malloc(size) : NULL;
    bool is_known =
        whole && !ct_cl_next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, whole, NULL);
    if (is_known)
        memcpy(name, whole, sizeof *name);
    free(whole);
    return is_known ? name->text : "unknown";
}

static uint64_t volume(const size_t *region)
{
    return region ? (uint64_t)region[0] * region[1] * region[2] : 0;
}

static uint64_t image_bytes(cl_mem image, const size_t *region)
{
    size_t pixel = 0;
    ct_cl_next->clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel, &pixel, NULL);
    return pixel * volume(region);
}

static uint64_t objects_bytes(cl_uint count, const cl_mem *objects)
{
    uint64_t bytes = 0;
    for (cl_uint i = 0; objects && i < count; i++) {
        size_t size = 0;
        ct_cl_next->clGetMemObjectInfo(objects[i], CL_MEM_SIZE, sizeof size, &size, NULL);
        bytes += size;
    }
    return bytes;
}

static uint64_t ranges_bytes(cl_uint count, const size_t *sizes)
{
    uint64_t bytes = 0;
    for (cl_uint i = 0; sizes && i < count; i++)
        bytes += sizes[i];
    return bytes;
}

/* ---- The calls ---- */

#define WAIT_LIST cl_uint waits, const cl_event *wait_list, cl_event *event

/* Each takes a queue first, and a wait list and an event last. X is given the call, its kind, its
 * bytes, and the parameters and arguments in between. */
/* clang-format off */
#define RECT_PARAMETERS const size_t *from, const size_t *to, const size_t *region, size_t row, \
    size_t slice, size_t other_row, size_t other_slice
#define RECT from, to, region, row, slice, other_row, other_slice
#define IMAGE_PARAMETERS cl_mem image, cl_bool blocks, const size_t *origin, const size_t *region
#define IMAGE image, blocks, origin, region

#define TRANSFERS(X) \
    X(clEnqueueReadBuffer, READ, size, \
      (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host), \
      (buffer, blocks, offset, size, host)) \
    X(clEnqueueWriteBuffer, WRITE, size, \
      (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *host), \
      (buffer, blocks, offset, size, host)) \
    X(clEnqueueCopyBuffer, COPY, size, \
      (cl_mem source, cl_mem target, size_t from, size_t to, size_t size), \
      (source, target, from, to, size)) \
    X(clEnqueueFillBuffer, FILL, size, \
      (cl_mem buffer, const void *pattern, size_t length, size_t offset, size_t size), \
      (buffer, pattern, length, offset, size)) \
    X(clEnqueueReadBufferRect, READ, volume(region), \
      (cl_mem buffer, cl_bool blocks, RECT_PARAMETERS, void *host), (buffer, blocks, RECT, host)) \
    X(clEnqueueWriteBufferRect, WRITE, volume(region), \
      (cl_mem buffer, cl_bool blocks, RECT_PARAMETERS, const void *host), \
      (buffer, blocks, RECT, host)) \
    X(clEnqueueCopyBufferRect, COPY, volume(region), \
      (cl_mem source, cl_mem target, RECT_PARAMETERS), (source, target, RECT)) \
    X(clEnqueueReadImage, READ, image_bytes(image, region), \
      (IMAGE_PARAMETERS, size_t row, size_t slice, void *host), (IMAGE, row, slice, host)) \
    X(clEnqueueWriteImage, WRITE, image_bytes(image, region), \
      (IMAGE_PARAMETERS, size_t row, size_t slice, const void *host), (IMAGE, row, slice, host)) \
    X(clEnqueueCopyImage, COPY, image_bytes(source, region), \
      (cl_mem source, cl_mem target, const size_t *from, const size_t *to, const size_t *region), \
      (source, target, from, to, region)) \
    X(clEnqueueCopyImageToBuffer, COPY, image_bytes(source, region), \
      (cl_mem source, cl_mem target, const size_t *from, const size_t *region, size_t to), \
      (source, target, from, region, to)) \
    X(clEnqueueCopyBufferToImage, COPY, image_bytes(target, region), \
      (cl_mem source, cl_mem target, size_t from, const size_t *to, const size_t *region), \
      (source, target, from, to, region)) \
    X(clEnqueueFillImage, FILL, image_bytes(image, region), \
      (cl_mem image, const void *colour, const size_t *origin, const size_t *region), \
      (image, colour, origin, region)) \
    X(clEnqueueUnmapMemObject, UNMAP, 0, (cl_mem object, void *host), (object, host)) \
    X(clEnqueueMigrateMemObjects, MIGRATE, \
      flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? 0 : objects_bytes(count, objects), \
      (cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags), \
      (count, objects, flags)) \
    X(clEnqueueSVMMemcpy, COPY, size, (cl_bool blocks, void *to, const void *from, size_t size), \
      (blocks, to, from, size)) \
    X(clEnqueueSVMMemFill, FILL, size, (void *to, const void *pattern, size_t length, size_t size), \
      (to, pattern, length, size)) \
    X(clEnqueueSVMMap, MAP, size, (cl_bool blocks, cl_map_flags flags, void *at, size_t size), \
      (blocks, flags, at, size)) \
    X(clEnqueueSVMUnmap, UNMAP, 0, (void *at), (at)) \
    X(clEnqueueSVMMigrateMem, MIGRATE, ranges_bytes(count, sizes), \
      (cl_uint count, const void **ranges, const size_t *sizes, cl_mem_migration_flags flags), \
      (count, ranges, sizes, flags))

/* The same, with a name in place of the kind and bytes. */
#define KERNELS(X) \
    X(clEnqueueNDRangeKernel, name_of(kernel, &name), \
      (cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global, \
       const size_t *local), (kernel, rank, offset, global, local)) \
    X(clEnqueueTask, name_of(kernel, &name), (cl_kernel kernel), (kernel)) \
    X(clEnqueueNativeKernel, strcpy(name.text, "native"), \
      (void (*function)(void *), void *block, size_t size, cl_uint count, const cl_mem *objects, \
       const void **places), (function, block, size, count, objects, places))
/* clang-format on */

#define DEFINE(call, kind, bytes, text, parameters, arguments)                                   \
    static cl_int own_##call(cl_command_queue queue, LIST parameters, WAIT_LIST)                 \
    {                                                                                            \
        struct command command = { .event = event };                                             \
        struct name name __attribute__((unused));                                                \
        begin(&command, queue, kind, bytes, text);                                               \
        return follow(&command, #call,                                                           \
                      ct_cl_next->call(queue, LIST arguments, waits, wait_list, command.event)); \
    }
#define DEFINE_TRANSFER(call, kind, bytes, ...) DEFINE(call, CT_CL_##kind, bytes, NULL, __VA_ARGS__)
#define DEFINE_KERNEL(call, ...) DEFINE(call, CT_CL_KERNEL, 0, __VA_ARGS__)

TRANSFERS(DEFINE_TRANSFER)
KERNELS(DEFINE_KERNEL)

static void *follow_map(const struct command *command, const char *call, void *at, cl_int status,
                        cl_int *status_out)
{
    follow(command, call, status);
    if (status_out)
        *status_out = status;
    return at;
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t size, WAIT_LIST, cl_int *status_out)
{
    struct command command = { .event = event };
    cl_int status = CL_SUCCESS;
    begin(&command, queue, CT_CL_MAP, size, NULL);
    void *at = ct_cl_next->clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, waits,
                                              wait_list, command.event, &status);
    return follow_map(&command, "clEnqueueMapBuffer", at, status, status_out);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags,
                       const size_t *origin, const size_t *region, size_t *row, size_t *slice,
                       WAIT_LIST, cl_int *status_out)
{
    struct command command = { .event = event };
    cl_int status = CL_SUCCESS;
    begin(&command, queue, CT_CL_MAP, image_bytes(image, region), NULL);
    void *at = ct_cl_next->clEnqueueMapImage(queue, image, blocks, flags, origin, region, row,
                                             slice, waits, wait_list, command.event, &status);
    return follow_map(&command, "clEnqueueMapImage", at, status, status_out);
}

void ct_cl_hook_commands(cl_icd_dispatch *table)
{
#define HOOK(call, ...) table->call = own_##call;
    TRANSFERS(HOOK)
    KERNELS(HOOK)
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueMapImage = map_image;
}
