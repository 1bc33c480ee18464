/* An OpenCL program whose kernels and bytes are known. It prints what it can see of its own queues
 * and events, which the layer must not change. Usage: known MODE [ARGUMENT]; it exits with 77 if
 * there is no device. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "base/base.h"
#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define BYTES 65536

static const char *source = "kernel void add(global uint *x, uint rounds) {\n"
                            "    uint v = x[get_global_id(0)];\n"
                            "    while (rounds--) v = v * 1664525 + 1013904223 + (v >> 7);\n"
                            "    x[get_global_id(0)] = v;\n"
                            "}\n"
                            "kernel void spin(global volatile uint *x, uint rounds) {\n"
                            "    while (x[0] != rounds);\n"
                            "}\n";

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue queue;
static cl_mem buffer;
static cl_uint data[BYTES / sizeof(cl_uint)];

static cl_kernel kernel_named(const char *name, cl_uint rounds)
{
    if (!program) {
        program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        clBuildProgram(program, 1, &device, "", NULL, NULL);
    }
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof rounds, &rounds);
    return kernel;
}

static void launch(cl_command_queue on, cl_kernel kernel, cl_event *event)
{
    static const size_t one = 1;
    if (clEnqueueNDRangeKernel(on, kernel, 1, NULL, &one, &one, 0, NULL, event))
        abort();
}

static void describe(cl_command_queue on, cl_kernel kernel)
{
    cl_command_queue_properties bits = 0;
    cl_queue_properties list[8] = { 0 };
    size_t size = 0;
    cl_event event;
    cl_ulong ns;
    launch(on, kernel, &event);
    clFinish(on);
    clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL);
    clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
    printf("bits %d, list %zu %d %d, profiling %d\n", (int)bits, size, (int)list[0], (int)list[1],
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof ns, &ns, NULL));
    clReleaseEvent(event);
}

/* 11 kernels; 3 writes of 131,192 bytes, 2 reads of 66,536, a copy of 4,096, a fill of 512 and a
 * map of 2,048. */
static void move_bytes(void)
{
    static const size_t origin[3], region[3] = { 12, 10, 1 };
    cl_kernel add = kernel_named("add", 3);
    clEnqueueWriteBuffer(queue, buffer, false, 0, BYTES, data, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, buffer, true, 0, BYTES, data, 0, NULL, NULL);
    clEnqueueWriteBufferRect(queue, buffer, true, origin, origin, region, 0, 0, 0, 0, data, 0, NULL,
                             NULL);
    for (int i = 0; i < 7; i++)
        launch(queue, add, NULL);
    clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8192, 4096, 0, NULL, NULL);
    clEnqueueFillBuffer(queue, buffer, "abcd", 4, 1024, 512, 0, NULL, NULL);
    void *mapped =
        clEnqueueMapBuffer(queue, buffer, true, CL_MAP_READ, 0, 2048, 0, NULL, NULL, NULL);
    clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL);
    describe(queue, add);
    describe(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL), add);
    describe(clCreateCommandQueueWithProperties(context, device, NULL, NULL), add);
    cl_queue_properties unordered[] = { CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                                        0 };
    describe(clCreateCommandQueueWithProperties(context, device, unordered, NULL), add);
    clEnqueueReadBuffer(queue, buffer, false, 0, 1000, data, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, buffer, true, 0, BYTES, data, 0, NULL, NULL);
    cl_uint sum = 0;
    for (size_t i = 0; i < CT_COUNT(data); i++)
        sum = sum * 31 + data[i];
    printf("sum %u\n", sum);
}

static void fail(void)
{
    cl_int status;
    cl_uint references;
    cl_event gate = clCreateUserEvent(context, NULL), write;
    clCreateBuffer(context, 0, 0, NULL, &status);
    printf("%d %d\n", status,
           clEnqueueReadBuffer(queue, buffer, true, BYTES, BYTES, data, 0, NULL, NULL));
    clEnqueueWriteBuffer(queue, buffer, false, 0, BYTES, data, 1, &gate, &write);
    clGetEventInfo(write, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL);
    clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES);
    printf("%u %d\n", references, clWaitForEvents(1, &write));
}

static void *write_often(void *count)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem target = clCreateBuffer(context, 0, BYTES, NULL, NULL);
    for (long i = strtol(count, NULL, 10); i--;)
        clEnqueueWriteBuffer(own, target, i % 64 == 0, 0, 4, data, 0, NULL, NULL);
    return NULL;
}

static void write_from_threads(char *count)
{
    pthread_t threads[4];
    for (size_t i = 0; i < CT_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, write_often, count);
    for (size_t i = 0; i < CT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

/* Prints the mean time, in ns, of a stream of kernels of so many rounds. */
static void stream(cl_uint rounds, int count)
{
    cl_kernel add = kernel_named("add", rounds);
    launch(queue, add, NULL);
    clFinish(queue);
    int64_t began_ns = ct_now_ns();
    for (int i = 1; i <= count; i++) {
        launch(queue, add, NULL);
        if (i % 100 == 0 || i == count)
            clFinish(queue);
    }
    printf("%.1f\n", (double)(ct_now_ns() - began_ns) / count);
}

/* Runs a command once a kernel that never ends has been enqueued, and is then killed. */
static void hang(const char *command)
{
    clEnqueueWriteBuffer(queue, buffer, true, 0, BYTES, data, 0, NULL, NULL);
    launch(queue, kernel_named("spin", 0), NULL); /* which ends, and shows how long it needs */
    clFinish(queue);
    launch(queue, kernel_named("spin", 1), NULL);
    clFlush(queue);
    if (system(command) == 0)
        raise(SIGKILL);
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 77;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    const char *mode = argc > 1 ? argv[1] : "";
    if (ct_streq(mode, "bytes"))
        move_bytes();
    else if (ct_streq(mode, "fail"))
        fail();
    else if (ct_streq(mode, "threads") && argc > 2)
        write_from_threads(argv[2]);
    else if (ct_streq(mode, "hang") && argc > 2)
        hang(argv[2]);
    else if (ct_streq(mode, "stream") && argc > 3)
        stream((cl_uint)strtoul(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    return 0;
}
