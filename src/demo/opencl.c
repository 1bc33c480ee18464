/* The sample OpenCL workload. It takes turns at the three things that can limit a device, a few
 * seconds of each, and ends when its parent does. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/clock.h"
#include "base/library.h"

#include <unistd.h>

/* clang-format off */
#define CL_CALLS(X) \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clCreateContext) X(clCreateCommandQueue) \
    X(clCreateBuffer) X(clCreateProgramWithSource) X(clBuildProgram) X(clCreateKernel) \
    X(clSetKernelArg) X(clEnqueueNDRangeKernel) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) \
    X(clFinish)
/* clang-format on */
CT_LIBRARY(cl, "libOpenCL.so.1", "ocl-icd-libopencl1", CL_CALLS);

#define TURN_NS (6 * CT_SECOND)
#define FLOATS (4 << 20)
#define ITEMS 4096

static const char *source = "kernel void filter(global float *x, int rounds) {\n"
                            "    float v = x[get_global_id(0)];\n"
                            "    while (rounds--) v = v * 0.999f + 0.5f;\n"
                            "    x[get_global_id(0)] = v;\n"
                            "}\n"
                            "kernel void scale(global float *x, int rounds) {\n"
                            "    float v = x[get_global_id(0)];\n"
                            "    for (rounds /= 4; rounds--;) v = v * 0.5f + 1.0f;\n"
                            "    x[get_global_id(0)] = v;\n"
                            "}\n";

static const struct turn {
    const char *what;
    cl_int rounds;
    size_t floats;
    int64_t pause_ns;
} turns[] = {
    { "long kernels on little data", 4000, ITEMS, 0 },
    { "short kernels on much data", 40, FLOATS, 0 },
    { "the host takes its time between frames", 1000, FLOATS / 8, 40 * CT_MS },
};

struct device {
    cl_command_queue queue;
    cl_mem buffer;
    cl_kernel kernels[2];
};

static cl_device_id first_device(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    cl.clGetPlatformIDs(CT_COUNT(platforms), platforms, &count);
    for (cl_uint i = 0; i < count && i < CT_COUNT(platforms) && !device; i++)
        cl.clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return device;
}

static bool set_up(struct device *device, cl_device_id id)
{
    cl_context context = cl.clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    cl_program program = cl.clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl.clBuildProgram(program, 1, &id, "", NULL, NULL);
    *device = (struct device){
        cl.clCreateCommandQueue(context, id, 0, NULL),
        cl.clCreateBuffer(context, CL_MEM_READ_WRITE, FLOATS * sizeof(float), NULL, NULL),
        { cl.clCreateKernel(program, "filter", NULL), cl.clCreateKernel(program, "scale", NULL) },
    };
    return device->queue && device->buffer && device->kernels[0] && device->kernels[1];
}

static bool run_frame(const struct device *device, const struct turn *turn)
{
    static float frame[FLOATS];
    size_t bytes = turn->floats * sizeof *frame, items = ITEMS;
    cl.clEnqueueWriteBuffer(device->queue, device->buffer, false, 0, bytes, frame, 0, NULL, NULL);
    for (size_t i = 0; i < CT_COUNT(device->kernels); i++) {
        cl.clSetKernelArg(device->kernels[i], 0, sizeof device->buffer, &device->buffer);
        cl.clSetKernelArg(device->kernels[i], 1, sizeof turn->rounds, &turn->rounds);
        cl.clEnqueueNDRangeKernel(device->queue, device->kernels[i], 1, NULL, &items, NULL, 0, NULL,
                                  NULL);
    }
    cl.clEnqueueReadBuffer(device->queue, device->buffer, false, 0, bytes, frame, 0, NULL, NULL);
    bool ok = cl.clFinish(device->queue) == CL_SUCCESS;
    ct_sleep_ns(turn->pause_ns);
    return ok;
}

/* With --check it only says, by its status, whether there is a device. */
int main(int argc, char **argv)
{
    struct ct_error err;
    struct device device;
    pid_t parent = getppid();
    cl_device_id id = ct_library_load(&cl_library, &err) ? first_device() : NULL;
    if (argc > 1 && ct_streq(argv[1], "--check"))
        return !id;
    bool ok = id && set_up(&device, id);
    for (size_t i = 0; ok && getppid() == parent; i++) {
        const struct turn *turn = &turns[i % CT_COUNT(turns)];
        printf("%s\n", turn->what);
        fflush(stdout);
        for (int64_t end_ns = ct_now_ns() + TURN_NS;
             ok && ct_now_ns() < end_ns && getppid() == parent;)
            ok = run_frame(&device, turn);
    }
    if (!ok)
        fputs("there is no OpenCL device that can run the demo's kernels\n", stderr);
    return !ok;
}
