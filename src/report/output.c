#include "report/output.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <math.h>

static void write_out(struct ct_output *out, const char *bytes, size_t length)
{
    if (!out->errnum && !ct_write_all(out->fd, bytes, length))
        out->errnum = errno;
}

void ct_output_flush(struct ct_output *out)
{
    write_out(out, out->bytes, out->count);
    out->count = 0;
}

void ct_output_long(struct ct_output *out, const char *bytes, size_t length)
{
    ct_output_flush(out);
    if (length > sizeof out->bytes)
        write_out(out, bytes, length);
    else
        memcpy(out->bytes, bytes, out->count = length);
}

void ct_output_clean(struct ct_output *out, const char *text)
{
    char *clean = ct_text_clean(text);
    ct_output_text(out, clean);
    free(clean);
}

/* ---- Numbers ---- */

/* At least so many digits, two at a time. */
static void put_digits(struct ct_output *out, uint64_t number, int least)
{
    enum {
        MOST = 20
    };
    char digits[2 * MOST], *end = digits + MOST, *at = end;
    for (; number >= 10; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (number)
        *--at = (char)('0' + number);
    while (end - at < least)
        *--at = '0';
    if (sizeof out->bytes - out->count < MOST)
        ct_output_flush(out);
    /* A copy of fixed size needs no call. */
    memcpy(out->bytes + out->count, at, MOST);
    out->count += (size_t)(end - at);
}

void ct_output_unsigned(struct ct_output *out, uint64_t number)
{
    put_digits(out, number, 1);
}

static uint64_t put_sign(struct ct_output *out, int64_t number)
{
    if (number < 0)
        ct_output_char(out, '-');
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

void ct_output_signed(struct ct_output *out, int64_t number)
{
    put_digits(out, put_sign(out, number), 1);
}

void ct_output_fixed(struct ct_output *out, int64_t number, int decimals)
{
    uint64_t size = put_sign(out, number), scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    put_digits(out, size / scale, 1);
    if (decimals) {
        ct_output_char(out, '.');
        put_digits(out, size % scale, decimals);
    }
}

/* Most readings have a few decimals. If n and 10^d are both exact, n / 10^d is rounded just as a
 * reader will round the decimal, so one division proves that it reads back. */
void ct_output_real(struct ct_output *out, double number)
{
    double scale = 1;
    for (int decimals = 0; decimals <= 18 && fabs(number) * scale < 0x1p53; decimals++) {
        int64_t digits = (int64_t)(number * scale + copysign(0.5, number));
        if ((double)digits / scale == number) {
            ct_output_fixed(out, digits, decimals);
            return;
        }
        scale *= 10;
    }
    ct_output_text(out, ct_show("%.17g", number).text);
}

void ct_output_value(struct ct_output *out, enum ct_type type, union ct_value value)
{
    if (type == CT_UNSIGNED)
        ct_output_unsigned(out, value.u);
    else if (type == CT_SIGNED)
        ct_output_signed(out, value.i);
    else
        ct_output_real(out, value.f);
}
