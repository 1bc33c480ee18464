#include "base/escape.h"

#include "base/vec.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

/* The tokens' bytes, with a | after each that is not text. For the caller to free. */
static char *parse_in_chunks(const char *input, size_t length, size_t chunk_size)
{
    struct ct_escape_parser parser = { 0 };
    ct_bytes tokens = { 0 };
    for (size_t offset = 0; offset < length; offset += chunk_size) {
        const char *next = input + offset, *end = input + CT_MIN(offset + chunk_size, length);
        for (const struct ct_token *token; (token = ct_escape_parse(&parser, &next, end));) {
            ct_append(&tokens, token->bytes, token->length);
            if (token->kind != CT_TOKEN_TEXT)
                ct_push(&tokens, '|');
        }
    }
    ct_push(&tokens, 0);
    return (char *)tokens.at;
}

Test(escape, sequences_are_split_and_strings_and_malformed_input_skipped)
{
    static const char *const cases[][2] = {
        { "a\033[1;31mb\r\n", "a\033[1;31m|b\r|\n|" },
        { "\033(0\0337é", "\033(0|\0337|é" },
        { "a\033]0;title\007b\033Pq#0\033\\c", "ab\033\\|c" },
        { "a\033]unterminated\nb", "a\n|b" },
        { "a\033[1;2;3;4;5;6;7;8;9;0;1;2;3;4;5;6;7mb", "ab" },
        { "a\033[99999999999Cb\033[1?2hc", "abc" },
        { "a\302\233b", "ab" },
        { "\351t\351!", "\351t\351!" },
    };
    for (size_t i = 0; i < CT_COUNT(cases); i++) {
        char *tokens = parse_in_chunks(cases[i][0], strlen(cases[i][0]), 100);
        cr_expect_str_eq(tokens, cases[i][1], "case %zu", i);
        free(tokens);
    }
}

Test(escape, a_csi_has_its_leader_parameters_and_final)
{
    struct ct_escape_parser parser = { 0 };
    const char *input = "\033[?25;;1049h";
    const struct ct_token *token = ct_escape_parse(&parser, &input, input + strlen(input));
    cr_assert(token && ct_token_sets_modes(token));
    cr_expect_eq(token->parameter_count, 3);
    cr_expect_arr_eq(token->parameters, ((int[]){ 25, 0, 1049 }), 3 * sizeof(int));
    cr_expect(parser.is_alternate_screen);
}

Test(escape, tokens_do_not_depend_on_where_the_input_is_cut)
{
    static const char alphabet[] = "\033\033\033[[[]P(?;;019 mhlH\\\a\n\030ab\303\251\346\227\245";
    uint64_t seed = 1;
    for (int trial = 0; trial < 2000; trial++) {
        char input[200];
        for (size_t i = 0; i < sizeof input; i++)
            input[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        char *expected = parse_in_chunks(input, sizeof input, sizeof input);
        char *actual = parse_in_chunks(input, sizeof input, 1 + random_below(&seed, 7));
        cr_assert_str_eq(actual, expected, "trial %d", trial);
        free(expected);
        free(actual);
    }
}
