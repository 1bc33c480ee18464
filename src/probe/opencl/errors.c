/* The other calls whose failure is worth an event. Queries are left out, since programs probe with
 * them and expect some to fail. */
#include "probe/opencl/layer.h"

cl_int ct_cl_check(const char *call, cl_int status)
{
    if (status < 0)
        ct_outlet_put((struct ct_cl_record){ CT_CL_ERROR, .status = status }, call);
    return status;
}

void ct_cl_check_making(const char *call, cl_int status, cl_int *status_out)
{
    ct_cl_check(call, status);
    if (status_out)
        *status_out = status;
}

/* clang-format off */
#define BUILT cl_uint count, const cl_device_id *devices, const char *options
#define NOTIFY void (*notify)(cl_program, void *), void *data

/* Those that return a status. */
#define DOERS(X) \
    X(clBuildProgram, (cl_program program, BUILT, NOTIFY), \
      (program, count, devices, options, notify, data)) \
    X(clCompileProgram, (cl_program program, BUILT, cl_uint headers, const cl_program *texts, \
       const char **names, NOTIFY), \
      (program, count, devices, options, headers, texts, names, notify, data)) \
    X(clCreateKernelsInProgram, (cl_program program, cl_uint room, cl_kernel *kernels, \
       cl_uint *count), (program, room, kernels, count)) \
    X(clSetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value), \
      (kernel, index, size, value)) \
    X(clSetKernelArgSVMPointer, (cl_kernel kernel, cl_uint index, const void *value), \
      (kernel, index, value)) \
    X(clEnqueueMarkerWithWaitList, (cl_command_queue queue, cl_uint count, const cl_event *list, \
       cl_event *event), (queue, count, list, event)) \
    X(clEnqueueBarrierWithWaitList, (cl_command_queue queue, cl_uint count, const cl_event *list, \
       cl_event *event), (queue, count, list, event)) \
    X(clWaitForEvents, (cl_uint count, const cl_event *list), (count, list)) \
    X(clFlush, (cl_command_queue queue), (queue)) \
    X(clFinish, (cl_command_queue queue), (queue)) \
    X(clReleaseCommandQueue, (cl_command_queue queue), (queue)) \
    X(clReleaseContext, (cl_context context), (context)) \
    X(clReleaseEvent, (cl_event event), (event)) \
    X(clReleaseKernel, (cl_kernel kernel), (kernel)) \
    X(clReleaseMemObject, (cl_mem object), (object)) \
    X(clReleaseProgram, (cl_program program), (program))

/* Those that return an object, and their status through a last parameter. */
#define MAKERS(X) \
    X(clCreateContext, cl_context, (const cl_context_properties *properties, cl_uint count, \
       const cl_device_id *devices, void (*notify)(const char *, const void *, size_t, void *), \
       void *data), (properties, count, devices, notify, data)) \
    X(clCreateBuffer, cl_mem, (cl_context context, cl_mem_flags flags, size_t size, void *host), \
      (context, flags, size, host)) \
    X(clCreateSubBuffer, cl_mem, (cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, \
       const void *where), (buffer, flags, type, where)) \
    X(clCreateImage, cl_mem, (cl_context context, cl_mem_flags flags, \
       const cl_image_format *format, const cl_image_desc *shape, void *host), \
      (context, flags, format, shape, host)) \
    X(clCreateProgramWithSource, cl_program, (cl_context context, cl_uint count, \
       const char **texts, const size_t *lengths), (context, count, texts, lengths)) \
    X(clCreateProgramWithBinary, cl_program, (cl_context context, cl_uint count, \
       const cl_device_id *devices, const size_t *lengths, const unsigned char **binaries, \
       cl_int *statuses), (context, count, devices, lengths, binaries, statuses)) \
    X(clCreateProgramWithIL, cl_program, (cl_context context, const void *code, size_t length), \
      (context, code, length)) \
    X(clLinkProgram, cl_program, (cl_context context, BUILT, cl_uint inputs, \
       const cl_program *programs, NOTIFY), \
      (context, count, devices, options, inputs, programs, notify, data)) \
    X(clCreateKernel, cl_kernel, (cl_program program, const char *name), (program, name))
/* clang-format on */

#define DEFINE_DOER(call, parameters, arguments)                     \
    static cl_int own_##call(LIST parameters)                        \
    {                                                                \
        return ct_cl_check(#call, ct_cl_next->call(LIST arguments)); \
    }

#define DEFINE_MAKER(call, type, parameters, arguments)         \
    static type own_##call(LIST parameters, cl_int *status_out) \
    {                                                           \
        cl_int status = CL_SUCCESS;                             \
        type made = ct_cl_next->call(LIST arguments, &status);  \
        ct_cl_check_making(#call, status, status_out);          \
        return made;                                            \
    }

DOERS(DEFINE_DOER)
MAKERS(DEFINE_MAKER)

void ct_cl_hook_errors(cl_icd_dispatch *table)
{
#define HOOK(call, ...) table->call = own_##call;
    DOERS(HOOK)
    MAKERS(HOOK)
}
