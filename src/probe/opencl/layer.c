#include "probe/opencl/layer.h"

#define EXPORTED __attribute__((visibility("default")))
#define ENTRIES (sizeof(cl_icd_dispatch) / sizeof(void *))

const cl_icd_dispatch *ct_cl_next;

cl_int ct_cl_answer(const void *value, size_t size, size_t room, void *out, size_t *size_out)
{
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out && size)
        memcpy(out, value, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return param_name != CL_LAYER_API_VERSION
               ? CL_INVALID_VALUE
               : ct_cl_answer(&version, sizeof version, param_value_size, param_value,
                              param_value_size_ret);
}

/* The loader fills the entries that a layer leaves empty. */
EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                            cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    static cl_icd_dispatch table;
    /* A second loader in one process would need a second table below us. */
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || num_entries < ENTRIES ||
        ct_cl_next)
        return CL_INVALID_VALUE;
    ct_cl_next = target_dispatch;
    if (ct_outlet_open()) {
        ct_cl_hook_queues(&table);
        ct_cl_hook_commands(&table);
        ct_cl_hook_user_events(&table);
        ct_cl_hook_errors(&table);
    }
    *num_entries_ret = ENTRIES;
    *layer_dispatch_ret = &table;
    return CL_SUCCESS;
}
