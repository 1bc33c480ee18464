/* One watch as the user wrote it: EXPR[,KEY=VALUE...]. */
#pragma once

#include "symbols/layout.h"

/* Each is in the order of its option's words. */
enum ct_acquisition {
    CT_BY_SAMPLE,
    CT_BY_TRACE
};
enum ct_meaning {
    CT_AS_DEFAULT,
    CT_AS_VALUE,
    CT_AS_COUNTER,
    CT_AS_STATE,
    CT_AS_SPAN,
    CT_AS_SHARE
};
enum ct_watched_access {
    CT_ON_WRITE,
    CT_ON_READ,
    CT_ON_ANY
};
enum ct_completion {
    CT_COMPLETE_ALWAYS,
    CT_COMPLETE_FIRST,
    CT_COMPLETE_LAST
};
enum ct_byte_order {
    CT_ORDER_NATIVE,
    CT_ORDER_LITTLE,
    CT_ORDER_BIG
};

struct ct_spec {
    char *expression;
    char *name, *help, *unit, *type, *enum_name; /* each may be NULL */

    enum ct_acquisition by;
    int64_t period_ns; /* 0 is as fast as possible */
    enum ct_watched_access access;
    ct_ids cores;
    ct_strings threads; /* ids, or globs for names */
    enum ct_completion complete;
    uint8_t part_size;

    enum ct_meaning as;
    uint32_t max_states, pool;
    bool drops_repeats;

    uint8_t size, bit_offset, bit_width;
    enum ct_byte_order order;
    ct_labels labels;
    uint32_t flags; /* enum ct_signal_flag */
    double low, high, scale, offset;
    bool has_format, may_download, is_device;
};

/* On failure it holds nothing. */
bool ct_spec_init(struct ct_spec *spec, const char *item, struct ct_error *err);
void ct_spec_fini(struct ct_spec *spec);
