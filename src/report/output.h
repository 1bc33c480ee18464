/* A buffer for writing millions of small fields, which printf is too slow for. */
#pragma once

#include "model/catalog.h"
#include "model/summary.h"

struct ct_output {
    int fd;
    int errnum; /* of the first write that failed; nothing is written after it */
    size_t count;
    char bytes[1 << 16];
};

void ct_output_flush(struct ct_output *out);
void ct_output_long(struct ct_output *out, const char *bytes, size_t length);

static inline void ct_output_bytes(struct ct_output *out, const char *bytes, size_t length)
{
    if (length > sizeof out->bytes - out->count) {
        ct_output_long(out, bytes, length);
        return;
    }
    memcpy(out->bytes + out->count, bytes, length);
    out->count += length;
}

static inline void ct_output_text(struct ct_output *out, const char *text)
{
    ct_output_bytes(out, text, strlen(text));
}

static inline void ct_output_char(struct ct_output *out, char c)
{
    ct_output_bytes(out, &c, 1);
}

/* Foreign text, through the terminal's filter. */
void ct_output_clean(struct ct_output *out, const char *text);
void ct_output_unsigned(struct ct_output *out, uint64_t number);
void ct_output_signed(struct ct_output *out, int64_t number);
/* number / 10^decimals, with all its decimals. */
void ct_output_fixed(struct ct_output *out, int64_t number, int decimals);
/* Digits that read back as the same number. */
void ct_output_real(struct ct_output *out, double number);
void ct_output_value(struct ct_output *out, enum ct_type type, union ct_value value);
