#include "base/units.h"
#include "sources/watch/labels.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

Test(watch_labels, a_header_is_read_as_people_write_and_save_them)
{
    const char *path = scratch_write("h.h", "\xef\xbb\xbf#define A 1\r\n"
                                            "#ifndef GUARD\r\n#define GUARD\r\n"
                                            "  #  define\tB 0x10UL // sixteen\r\n"
                                            "#define TEXT \"/*\"\r\n"
                                            "#define C /* shifted */ (1u << 3 | A)\r\n"
                                            "/* #define GONE 50\r\n#define GONE_TOO 51 */\r\n"
                                            "#define D \\\r\n ((unsigned char)-2)\r\n"
                                            "#define E (B + 2 * 3 - 010 / 4)\r\n"
                                            "#define F 'x'\r\n#define G 0b111\r\n#define SAME A\r\n"
                                            "#define CALL(x) 60\r\n#define REAL 61.5\r\n"
                                            "#define LOOP (LOOP + LOOP)\r\n#define NEVER (1 / 0)");
    ct_labels labels = { 0 };
    struct ct_error err;
    cr_assert(ct_labels_read_header(&labels, path, &err), "%s", err.cause);
    const int64_t values[] = { 1, 16, 9, -2, 20, 'x', 7 };
    for (size_t i = 0; i < CT_COUNT(values); i++) {
        const char expected[] = { (char)('A' + i), 0 };
        cr_expect_str_eq(ct_or(ct_labels_find(&labels, values[i]), "none"), expected);
    }
    cr_expect_eq(labels.count, CT_COUNT(values));
    ct_labels_free(&labels);

    cr_expect_not(ct_labels_read_header(&labels, ct_show("%s:Z", path).text, &err));
    cr_expect(strstr(err.cause, "matches Z*"), "%s", err.cause);
    cr_expect_not(ct_labels_read_header(&labels, "/dev/zero", &err));
}

Test(watch_labels, a_macro_has_the_value_that_c_gives_it_or_is_no_label)
{
    const char *path = scratch_write("h.h", "#define SUM 1 + 2\n#define x 5\n"
                                            "#define S_TEXTUAL SUM * 3\n#define S_LETTER 'x'\n"
                                            "#define S_CAST (STATE) 4\n"
                                            "#define S_FOREIGN ((BASE) - 1)\n"
                                            "#define S_TYPED (~0U >> 1)\n");
    ct_labels labels = { 0 };
    struct ct_error err;
    cr_assert(ct_labels_read_header(&labels, ct_show("%s:S_", path).text, &err));
    cr_expect_str_eq(ct_or(ct_labels_find(&labels, 7), "none"), "S_TEXTUAL");
    cr_expect_str_eq(ct_or(ct_labels_find(&labels, 'x'), "none"), "S_LETTER");
    cr_expect_str_eq(ct_or(ct_labels_find(&labels, 4), "none"), "S_CAST");
    cr_expect_null(ct_labels_find(&labels, -1));
    ct_labels_free(&labels);
}

Test(watch_labels, a_list_pairs_numbers_with_names)
{
    ct_labels labels = { 0 };
    struct ct_error err;
    cr_assert(ct_labels_parse(&labels, "0=off, 0x10 = very high,-1=broken", &err));
    cr_expect_str_eq(ct_labels_find(&labels, 16), "very high");
    cr_expect_str_eq(ct_labels_find(&labels, -1), "broken");
    cr_expect_not(ct_labels_parse(&labels, "on=1", &err));
    ct_labels_free(&labels);
}
