/* What nearly every file needs: errors, allocation, and a few small macros. */
#pragma once

#include <countertop/source.h>

#include <stdlib.h>
#include <string.h>

#define CT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CT_CLAMP(x, low, high) CT_MAX(low, CT_MIN(x, high))

/* The structure of which *pointer is the named member. */
#define ct_container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* Running out of memory ends the program, so none of these returns NULL. */
#define CT_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))
CT_ALLOCATES void *ct_calloc(size_t count, size_t size);
CT_ALLOCATES void *ct_realloc(void *memory, size_t count, size_t size);
CT_ALLOCATES char *ct_strdup(const char *text);
CT_ALLOCATES char *ct_strndup(const char *text, size_t length);
CT_ALLOCATES CT_PRINTF(1, 2) char *ct_format(const char *format, ...);
CT_ALLOCATES CT_PRINTF(1, 0) char *ct_vformat(const char *format, va_list args);
#define ct_new(type) ((type *)ct_calloc(1, sizeof(type)))

/* ct_format of the calling function's own format and variable arguments. */
#define CT_FORMAT_ARGUMENTS(format)              \
    ({                                           \
        va_list args_;                           \
        va_start(args_, format);                 \
        char *text_ = ct_vformat(format, args_); \
        va_end(args_);                           \
        text_;                                   \
    })

/* Unique, but not secret: it does not wait for the kernel's entropy early in a boot. */
uint64_t ct_random(void);

char *ct_strdup_or_null(const char *text);
/* Frees *slot and stores a copy of text, which may be NULL. */
void ct_replace(char **slot, const char *text);

/* Puts "CONTEXT: " before an error's cause, and returns false. */
CT_PRINTF(2, 3) bool ct_error_within(struct ct_error *err, const char *format, ...);

static inline bool ct_streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool ct_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ct_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && ct_streq(text + length - tail, suffix);
}

static inline const char *ct_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}
