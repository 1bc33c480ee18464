/* Turns dated ITM and DWT packets into signals. */
#pragma once

#include "sources/mcu/itm.h"

/* When some packets were sent. */
struct ct_trace_time {
    int64_t ns;
    double elapsed_ns; /* by the core's own clock, so that differences are lengths */
    bool is_exact;
};

/* text_ports are the stimulus ports that carry text. NULL on bad options. */
struct ct_trace_reader *ct_trace_reader_new(struct ct_host *host, const ct_ids *text_ports,
                                            struct ct_error *err);
void ct_trace_reader_free(struct ct_trace_reader *reader);

void ct_trace_reader_put(struct ct_trace_reader *reader, const struct ct_itm_packet *packets,
                         size_t count, struct ct_trace_time time);
/* Hands what was put to the host and to the watches. */
void ct_trace_reader_flush(struct ct_trace_reader *reader);
/* Emits the totals and the load. */
void ct_trace_reader_tick(struct ct_trace_reader *reader, int64_t time_ns);
/* Ends the lines of text that are begun. */
void ct_trace_reader_rest(struct ct_trace_reader *reader);
/* Says that packets may have been lost here. */
void ct_trace_reader_lose(struct ct_trace_reader *reader, int64_t time_ns);
