#include "base/units.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

struct ct_shown ct_show(const char *format, ...)
{
    struct ct_shown shown;
    va_list args;
    va_start(args, format);
    vsnprintf(shown.text, sizeof shown.text, format, args);
    va_end(args);
    return shown;
}

void ct_show_also(struct ct_shown *list, const char *phrase)
{
    *list = ct_show("%s%s%s", list->text, *list->text ? ", " : "", phrase);
}

/* Three significant digits, then the rest. Printed through integers: a frame holds dozens of
 * these, and printf is several times slower with a double. */
static struct ct_shown digits(double value, bool whole, const char *prefix, const char *unit,
                              const char *per)
{
    double size = fabs(value);
    const char *gap = *prefix || (*unit && *unit != '%') || (*per && !*unit) ? " " : "";
    if (size >= 1e6 || (size < 0.01 && size > 0))
        return ct_show("%.2g%s%s%s%s", value, gap, prefix, unit, per);
    int decimals = whole || size >= 99.95 || size == 0 ? 0 : size >= 9.995 ? 1 : 2;
    long scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1, n = lround(size * (double)scale);
    return ct_show("%s%ld%s%.*ld%s%s%s%s", value < 0 && n ? "-" : "", n / scale,
                   decimals ? "." : "", decimals, n % scale, gap, prefix, unit, per);
}

static struct ct_shown show_time(double ns)
{
    static const struct {
        double ns;
        const char *unit;
    } units[] = { { 3600e9, "h" }, { 60e9, "min" }, { 1e9, "s" }, { 1e6, "ms" }, { 1e3, "us" } };
    for (size_t i = 0; i < CT_COUNT(units); i++)
        if (fabs(ns) >= units[i].ns * (i < 2 ? 2 : 0.9995))
            return digits(ns / units[i].ns, false, "", units[i].unit, "");
    return digits(ns, true, "", ns == 0 ? "s" : "ns", "");
}

struct ct_shown ct_show_amount(double amount, const char *unit, bool per_second)
{
    static const char *const decimal[] = { "", "k", "M", "G", "T", "P", "E" };
    static const char *const binary[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };
    unit = ct_or(unit, "");
    if (!isfinite(amount))
        return ct_show("%s", isnan(amount) ? "--" : amount > 0 ? "inf" : "-inf");
    if (ct_streq(unit, "ns"))
        return per_second ? ct_show_amount(amount / 1e7, "%", false) : show_time(amount);
    if (ct_streq(unit, "B/s") && !per_second)
        return ct_show_amount(amount, "B", true);
    if (ct_streq(unit, "uJ"))
        return ct_show_amount(amount / 1e6, per_second ? "W" : "J", false);
    if (ct_streq(unit, "%") && fabs(amount) < 1e5) {
        double tenths = round(amount * 10);
        return ct_show("%s%ld.%ld%%%s", tenths < 0 ? "-" : "", labs((long)tenths) / 10,
                       labs((long)tenths) % 10, per_second ? "/s" : "");
    }
    bool bytes = ct_streq(unit, "B");
    /* "2841 rpm" is shorter than "2.84 k rpm", and says more. */
    bool takes_prefix = (strlen(unit) <= 2 && (*unit || per_second)) || fabs(amount) >= 9999.5;
    size_t step = 0;
    for (; takes_prefix && fabs(amount) >= 999.5 && step + 1 < CT_COUNT(decimal); step++)
        amount /= bytes ? 1024 : 1000;
    bool whole = step == 0 && (bytes || amount == rint(amount));
    /* A prefix joins a symbol (kHz) but not a word (k frames). */
    const char *prefix = (bytes ? binary : decimal)[step];
    return digits(amount, whole, step && strlen(unit) > 2 ? ct_show("%s ", prefix).text : prefix,
                  unit, per_second ? "/s" : "");
}

struct ct_shown ct_show_duration(int64_t ns)
{
    return show_time((double)ns);
}

struct ct_shown ct_show_bytes(uint64_t bytes)
{
    return ct_show_amount((double)bytes, "B", false);
}

struct ct_shown ct_show_clock(int64_t ns, int decimals)
{
    int64_t size = imaxabs(ns), seconds = size / CT_SECOND, fraction = size % CT_SECOND;
    for (int i = decimals; i < 9; i++)
        fraction /= 10;
    return ct_show("%s%02" PRId64 ":%02d:%02d%s%.*d", ns < 0 ? "-" : "", seconds / 3600,
                   (int)(seconds / 60 % 60), (int)(seconds % 60), decimals ? "." : "", decimals,
                   (int)fraction);
}

struct ct_shown ct_show_real(double value)
{
    if (fabs(value) < 1e15 && value == rint(value))
        return ct_show("%" PRId64, (int64_t)value);
    struct ct_shown shown = ct_show("%.15g", value);
    for (int precision = 16; precision <= 17 && strtod(shown.text, NULL) != value; precision++)
        shown = ct_show("%.*g", precision, value);
    return shown;
}

int64_t ct_time_unit_ns(const char *word, size_t length)
{
    static const struct {
        const char *word;
        int64_t ns;
    } units[] = {
        { "ns", 1 },
        { "us", CT_US },
        { "µs", CT_US },
        { "ms", CT_MS },
        { "s", CT_SECOND },
        { "sec", CT_SECOND },
        { "m", 60 * CT_SECOND },
        { "min", 60 * CT_SECOND },
        { "h", 3600 * CT_SECOND },
        { "d", 86400 * CT_SECOND },
    };
    for (size_t i = 0; i < CT_COUNT(units); i++)
        if (strlen(units[i].word) == length && strncasecmp(word, units[i].word, length) == 0)
            return units[i].ns;
    return 0;
}

bool ct_parse_duration(const char *text, int64_t *ns, struct ct_error *err)
{
    long double total = 0;
    const char *at = text;
    do {
        char *end;
        long double number = strtold(at, &end);
        const char *word = end + strspn(end, " ");
        size_t length = strcspn(word, "0123456789. ");
        int64_t unit_ns = ct_time_unit_ns(word, length);
        if (end == at || !(number >= 0) || (!unit_ns && (length || number > 0)))
            return ct_reject(err, "give a number and a unit, as in 100ms, 2.5s or 1h",
                             "`%s` is not a duration", text);
        total += number * (long double)unit_ns;
        at = word + length;
    } while (*at);
    if (!(total < (long double)CT_FOREVER / 2))
        return ct_reject(err, "the limit is 36 years", "`%s` is too long", text);
    *ns = llroundl(total);
    return true;
}

bool ct_parse_size(const char *text, uint64_t *bytes, struct ct_error *err)
{
    static const char prefixes[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    const char *word = end + strspn(end, " ");
    const char *prefix = *word ? strchr(prefixes, toupper((uint8_t)*word)) : NULL;
    if (prefix) {
        number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
        word += 1 + (tolower((uint8_t)word[1]) == 'i');
    }
    word += tolower((uint8_t)*word) == 'b';
    if (end == text || *word || !(number >= 0 && number < 0x1p62))
        return ct_reject(err, "write it as in 512K, 64M or 2G", "`%s` is not a size", text);
    *bytes = (uint64_t)number;
    return true;
}

bool ct_parse_integer(const char *text, int64_t low, int64_t high, int64_t *value,
                      struct ct_error *err)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
    if (end == text || *end || errno || number < low || number > high)
        return ct_reject(err, ct_show("give one from %" PRId64 " to %" PRId64, low, high).text,
                         "`%s` is not a whole number in range", text);
    *value = number;
    return true;
}

bool ct_parse_bool(const char *text, bool *value, struct ct_error *err)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
    for (size_t i = 0; i < CT_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return ct_reject(err, "write yes or no", "`%s` is neither yes nor no", text);
}

bool ct_parse_switch(const char *key, const char *text, bool *value, struct ct_error *err)
{
    return ct_parse_bool(ct_or(text, "no"), value, err) || ct_error_within(err, "%s", key);
}

bool ct_parse_cpus(const char *text, ct_ids *cpus, struct ct_error *err)
{
    for (const char *at = text; *(at += strspn(at, ", \n"));) {
        char *end;
        unsigned long first = strtoul(at, &end, 10), last = first;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        if (!isdigit((uint8_t)*at) || !isdigit((uint8_t)end[-1]) || last < first ||
            last >= CT_MAX_CPUS)
            return ct_reject(err, "write it as in 0,2-3", "`%s` is not a list of CPUs", text);
        for (unsigned long cpu = first; cpu <= last; cpu++)
            ct_push(cpus, (uint32_t)cpu);
        at = end;
    }
    return true;
}
