/* Splits a program's terminal output into text, control characters and ECMA-48 sequences. Input may
 * be cut anywhere. Nothing is allocated, so a forked child may use it. */
#pragma once

#include "base/base.h"

enum {
    CT_MAX_CSI_PARAMETERS = 16,
    CT_MAX_CSI_VALUE = 9999,
};

enum ct_token_kind {
    CT_TOKEN_TEXT,    /* a run of printable ASCII, or one other character */
    CT_TOKEN_CONTROL, /* a C0 control character */
    CT_TOKEN_ESCAPE,
    CT_TOKEN_CSI,
};

struct ct_token {
    enum ct_token_kind kind;
    const char *bytes; /* valid until the next call, and while the input is */
    size_t length;
    uint32_t character;        /* the last of a text; U+FFFD for bytes that are not UTF-8 */
    char leader, intermediate; /* 0 if absent */
    char final;                /* of a sequence, or the control character */
    int parameters[CT_MAX_CSI_PARAMETERS]; /* 0 if omitted */
    size_t parameter_count;
};

/* A zeroed one is ready. */
struct ct_escape_parser {
    enum {
        CT_PARSING_TEXT,
        CT_PARSING_UTF8,
        CT_PARSING_ESCAPE,
        CT_PARSING_CSI,
        CT_PARSING_STRING,
    } state;
    char sequence[128];
    size_t length;
    bool is_alternate_screen; /* after the last token */
    struct ct_token token;
};

/* Advances *input to the end of the next token, or returns NULL at `end`. Control strings (OSC, DCS
 * and the like), C1 controls, and sequences that are malformed or exceed the limits are skipped. */
const struct ct_token *ct_escape_parse(struct ct_escape_parser *parser, const char **input,
                                       const char *end);

/* Whether the token is of that kind, with no leader or intermediate, and ends in one of finals. */
bool ct_token_matches(const struct ct_token *token, enum ct_token_kind kind, const char *finals);
/* Whether it is DECSET or DECRST, whose parameters are private modes. */
bool ct_token_sets_modes(const struct ct_token *token);
/* Whether it designates ASCII, the UK set or DEC line drawing as G0 or G1. */
bool ct_token_selects_charset(const struct ct_token *token);
