/*
 * The OpenCL layer: the ICD loader puts it between a program and its driver. It switches profiling
 * on for every queue and hides that it has, and learns of each command's end from a callback, so it
 * has no thread of its own and never waits for the device.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include "probe/opencl/outlet.h"

/* Takes the brackets off a list of parameters or arguments. */
#define LIST(...) __VA_ARGS__

/* The next layer down, or the loader. */
extern const cl_icd_dispatch *ct_cl_next;

/* Each puts its own functions into the layer's table. */
void ct_cl_hook_queues(cl_icd_dispatch *table);
void ct_cl_hook_commands(cl_icd_dispatch *table);
void ct_cl_hook_user_events(cl_icd_dispatch *table);
void ct_cl_hook_errors(cl_icd_dispatch *table);

/* Tells of a call that has failed, and returns its status. */
cl_int ct_cl_check(const char *call, cl_int status);
/* Likewise for a call that makes something, and gives its status through a pointer or not at all.
 */
void ct_cl_check_making(const char *call, cl_int status, cl_int *status_out);
/* The number by which the dashboard knows a queue, or 0 if it was not seen being made. */
uint64_t ct_cl_queue_number(cl_command_queue handle);
/* Tells of a command's end. */
void ct_cl_done(cl_event event, cl_int status, uint32_t id);
/* Looks out for a command's being failed by a user event. */
void ct_cl_mind(cl_event event, uint32_t id);

/* Answers a clGet...Info call from a value of our own. */
cl_int ct_cl_answer(const void *value, size_t size, size_t room, void *out, size_t *size_out);
