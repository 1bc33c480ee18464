/* Working with captures. This is also built for microcontrollers, so it does without the C library,
 * floating point and 64-bit division. */
#include <countertop/probe.h>

#if __STDC_HOSTED__
#include "probe/generic.h"
#endif

static size_t count_of(const struct ct_capture *capture)
{
    return capture->count < CT_COUNTERS_MAX ? capture->count : CT_COUNTERS_MAX;
}

static size_t name_length(const struct ct_count *count)
{
    size_t length = 0;
    while (length < sizeof count->name - 1 && count->name[length])
        length++;
    return length;
}

/* Whether its name is the first `stem` bytes of start, and then ending. */
static bool is_named(const struct ct_count *count, const char *start, size_t stem,
                     const char *ending)
{
    size_t length = name_length(count), i = 0;
    for (; i < length; i++)
        if (count->name[i] != (i < stem ? start[i] : ending[i - stem]))
            return false;
    return i >= stem && !ending[i - stem];
}

struct ct_capture ct_capture_delta(const struct ct_capture *before, const struct ct_capture *after)
{
    struct ct_capture delta = *after;
    delta.time_ns -= before->time_ns;
    for (size_t i = 0; i < count_of(&delta); i++) {
        const struct ct_count *from = &before->counts[i];
        struct ct_count *count = &delta.counts[i];
        count->available &= i < before->count && from->available &&
                            before->resets == after->resets &&
                            is_named(from, count->name, name_length(count), "");
        count->value -= from->value;
        if (count->bits && count->bits < 64)
            count->value &= (UINT64_C(1) << count->bits) - 1;
        count->enabled_ns -= from->enabled_ns;
        count->running_ns -= from->running_ns;
    }
    return delta;
}

bool ct_count_value(const struct ct_count *count, uint64_t *value)
{
    if (!count->available || (count->enabled_ns && !count->running_ns))
        return false;
#if __STDC_HOSTED__
    *value = ct_scale_count(count->value, count->enabled_ns, count->running_ns);
#else
    *value = count->value;
#endif
    return true;
}

/* ---- Printing ---- */

static void put(ct_printer out, const char *text)
{
#if __STDC_HOSTED__
    fputs(text, out);
#else
    out(text);
#endif
}

/* Leaves the remainder in *number. The divisor is below 2^63. */
static uint64_t divide(uint64_t *number, uint64_t divisor)
{
    uint64_t quotient = *number, rest = 0;
    for (int i = 0; i < 64; i++) {
        rest = rest << 1 | quotient >> 63;
        quotient = quotient << 1 | (rest >= divisor);
        rest -= rest >= divisor ? divisor : 0;
    }
    *number = rest;
    return quotient;
}

/* Twice part * scale / whole, rounded down, for a scale of up to 10000. */
static uint64_t halves_of(uint64_t part, uint64_t whole, uint32_t scale)
{
    for (; (part | whole) >> 48; part >>= 1)
        whole >>= 1;
    part *= 2 * scale;
    return divide(&part, whole ? whole : 1);
}

/* Right-aligned in at least `width` places, with a point before so many decimals. */
static void put_number(ct_printer out, uint64_t number, int width, int decimals)
{
    char text[32], *end = text + sizeof text - 1, *start = end;
    *end = '\0';
    for (int place = 0; number || place <= decimals; place++) {
        if (place && place == decimals)
            *--start = '.';
        uint64_t digit = number;
        number = divide(&digit, 10);
        *--start = (char)('0' + digit);
    }
    while (end - start < width)
        *--start = ' ';
    put(out, start);
}

/* An event whose name ends so is shown against its partner, whose name ends otherwise. */
static const struct ratio {
    const char *ending, *partner, *words;
    uint32_t scale; /* to hundredths */
    bool is_of_the_rest;
} ratios[] = {
    { "instructions", "cycles", " per cycle", 100, false },
    { "-misses", "s", "% hit", 10000, true },
    { "-misses", "es", "% hit", 10000, true },
    { "-misses", "-references", "% hit", 10000, true },
    { "hitslookup", "taglookup", "% of lookups", 10000, false },
    { "hitsline", "access", "% of accesses", 10000, false },
};

/* 0 if the ratio does not apply. */
static uint64_t find_whole(const struct ct_capture *capture, const struct ct_count *count,
                           const struct ratio *ratio)
{
    uint64_t whole = 0;
    for (size_t stem = 0; stem < name_length(count); stem++)
        for (size_t i = 0;
             is_named(count, count->name, stem, ratio->ending) && i < count_of(capture); i++)
            if (is_named(&capture->counts[i], count->name, stem, ratio->partner))
                ct_count_value(&capture->counts[i], &whole);
    return whole;
}

static void put_ratio(ct_printer out, const struct ct_capture *capture,
                      const struct ct_count *count, uint64_t value)
{
    for (const struct ratio *ratio = ratios; ratio < ratios + sizeof ratios / sizeof *ratio;
         ratio++) {
        uint64_t whole = find_whole(capture, count, ratio);
        if (!whole)
            continue;
        uint64_t part = !ratio->is_of_the_rest ? value : value < whole ? whole - value : 0;
        put(out, "  ");
        put_number(out, (halves_of(part, whole, ratio->scale) + 1) >> 1, 0, 2);
        put(out, ratio->words);
        return;
    }
}

static void put_remarks(ct_printer out, const struct ct_count *count)
{
    if (count->running_ns < count->enabled_ns) {
        put(out, "  (estimated from ");
        put_number(out, halves_of(count->running_ns, count->enabled_ns, 100) >> 1, 0, 0);
        put(out, "% of the time)");
    }
    if (count->bits == 8)
        put(out, "  (modulo 256)");
    if (count->user_only)
        put(out, "  (user mode only)");
}

void ct_capture_print(ct_printer out, const struct ct_capture *capture)
{
    for (size_t i = 0; i < count_of(capture); i++) {
        const struct ct_count *count = &capture->counts[i];
        uint64_t value;
        bool is_counted = ct_count_value(count, &value);
        if (is_counted)
            put_number(out, value, 20, 0);
        put(out, is_counted ? "  " : "         not counted  ");
        put(out, count->name);
        if (is_counted) {
            put_ratio(out, capture, count, value);
            put_remarks(out, count);
        }
        put(out, "\n");
    }
}
