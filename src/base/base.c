#include "base/base.h"

#include "base/clock.h"

#include <sys/random.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("countertop: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *ct_calloc(size_t count, size_t size)
{
    return checked(calloc(CT_MAX(count, 1), size));
}

void *ct_realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, CT_MAX(count, 1), size));
}

char *ct_strdup(const char *text)
{
    return checked(strdup(text));
}

char *ct_strndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *ct_vformat(const char *format, va_list args)
{
    char *text;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *ct_format(const char *format, ...)
{
    return CT_FORMAT_ARGUMENTS(format);
}

char *ct_strdup_or_null(const char *text)
{
    return text ? ct_strdup(text) : NULL;
}

void ct_replace(char **slot, const char *text)
{
    char *copy = ct_strdup_or_null(text);
    free(*slot);
    *slot = copy;
}

bool ct_error_within(struct ct_error *err, const char *format, ...)
{
    char context[sizeof err->cause];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    struct ct_error inner = *err;
    ct_error_set(err, inner.bad_input, inner.remedy, "%s: %s", context, inner.cause);
    return false;
}

uint64_t ct_random(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0)
        number = (uint64_t)ct_clock_ns(CLOCK_REALTIME) * 31 + (uint64_t)ct_now_ns();
    return number;
}
