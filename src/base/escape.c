#include "base/escape.h"

#include <unistr.h>

enum {
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    LAST_C1_CONTROL = 0x9f,
    REPLACEMENT_CHARACTER = 0xfffd,
    UTF8_INCOMPLETE = -2,
};

bool ct_token_matches(const struct ct_token *token, enum ct_token_kind kind, const char *finals)
{
    return token->kind == kind && !token->leader && !token->intermediate && token->final &&
           strchr(finals, token->final);
}

bool ct_token_sets_modes(const struct ct_token *token)
{
    return token->kind == CT_TOKEN_CSI && token->leader == '?' && !token->intermediate &&
           (token->final == 'h' || token->final == 'l');
}

bool ct_token_selects_charset(const struct ct_token *token)
{
    return token->kind == CT_TOKEN_ESCAPE && token->length == 3 &&
           strchr("()", token->intermediate) && strchr("0AB", token->final);
}

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte < DELETE;
}

static bool is_intermediate(uint8_t byte)
{
    return byte >= ' ' && byte <= '/';
}

static struct ct_token *begin_token(struct ct_escape_parser *parser, enum ct_token_kind kind,
                                    const char *bytes, size_t length)
{
    parser->token = (struct ct_token){ .kind = kind, .bytes = bytes, .length = length };
    return &parser->token;
}

static const struct ct_token *parse_ascii(struct ct_escape_parser *parser, const char **input,
                                          const char *end)
{
    const char *start = *input;
    while (*input < end && is_printable((uint8_t)**input))
        ++*input;
    struct ct_token *token = begin_token(parser, CT_TOKEN_TEXT, start, (size_t)(*input - start));
    token->character = (uint8_t)(*input)[-1];
    return token;
}

/* A byte that cannot continue the character ends it as invalid, and is left in the input. */
static const struct ct_token *parse_utf8(struct ct_escape_parser *parser, const char **input)
{
    ucs4_t character = REPLACEMENT_CHARACTER;
    if (!parser->length || (**input & 0xc0) == 0x80) {
        parser->sequence[parser->length++] = *(*input)++;
        if (u8_mbtoucr(&character, (uint8_t *)parser->sequence, parser->length) == UTF8_INCOMPLETE)
            return NULL;
    }
    parser->state = CT_PARSING_TEXT;
    if (character <= LAST_C1_CONTROL)
        return NULL;
    struct ct_token *token = begin_token(parser, CT_TOKEN_TEXT, parser->sequence, parser->length);
    token->character = character;
    return token;
}

/* Fills in what lies between "ESC [" and the final byte. */
static bool parse_csi_parameters(struct ct_token *token)
{
    const char *next = token->bytes + 2, *final = token->bytes + token->length - 1;
    if (*next >= '<' && *next <= '?')
        token->leader = *next++;
    for (token->parameter_count = 1; *next >= '0' && *next <= ';'; next++) {
        int *value = &token->parameters[token->parameter_count - 1];
        if (*next <= '9')
            *value = *value * 10 + (*next - '0');
        else
            token->parameter_count++;
        if (*value > CT_MAX_CSI_VALUE || token->parameter_count > CT_MAX_CSI_PARAMETERS)
            return false;
    }
    if (is_intermediate((uint8_t)*next))
        token->intermediate = *next++;
    return next == final;
}

static void track_alternate_screen(struct ct_escape_parser *parser, const struct ct_token *token)
{
    if (ct_token_matches(token, CT_TOKEN_ESCAPE, "c"))
        parser->is_alternate_screen = false;
    for (size_t i = 0; ct_token_sets_modes(token) && i < token->parameter_count; i++) {
        int mode = token->parameters[i];
        if (mode == 47 || mode == 1047 || mode == 1049)
            parser->is_alternate_screen = token->final == 'h';
    }
}

static const struct ct_token *end_sequence(struct ct_escape_parser *parser)
{
    enum ct_token_kind kind = parser->state == CT_PARSING_CSI ? CT_TOKEN_CSI : CT_TOKEN_ESCAPE;
    parser->state = CT_PARSING_TEXT;
    if (parser->length >= sizeof parser->sequence)
        return NULL;
    struct ct_token *token = begin_token(parser, kind, parser->sequence, parser->length);
    token->final = parser->sequence[parser->length - 1];
    if (kind == CT_TOKEN_CSI && !parse_csi_parameters(token))
        return NULL;
    if (kind == CT_TOKEN_ESCAPE && parser->length > 2)
        token->intermediate = parser->sequence[1];
    track_alternate_screen(parser, token);
    return token;
}

static const struct ct_token *parse_sequence(struct ct_escape_parser *parser, char byte)
{
    if (parser->length < sizeof parser->sequence)
        parser->sequence[parser->length++] = byte;
    if (parser->state == CT_PARSING_CSI)
        return byte >= '@' ? end_sequence(parser) : NULL;
    if (parser->length == 2 && byte == '[')
        parser->state = CT_PARSING_CSI;
    else if (parser->length == 2 && strchr("]PX^_k", byte)) /* k is GNU screen's title */
        parser->state = CT_PARSING_STRING;
    else if (!is_intermediate((uint8_t)byte))
        return end_sequence(parser);
    return NULL;
}

/* A newline also ends a control string, so that a stray ESC ] cannot hide all later output. */
static const struct ct_token *parse_control(struct ct_escape_parser *parser, const char *byte)
{
    bool is_in_string = parser->state == CT_PARSING_STRING;
    if (*byte == ESCAPE) {
        parser->state = CT_PARSING_ESCAPE;
        parser->sequence[0] = ESCAPE;
        parser->length = 1;
        return NULL;
    }
    if (*byte == CANCEL || *byte == SUBSTITUTE ||
        (is_in_string && (*byte == '\a' || *byte == '\n')))
        parser->state = CT_PARSING_TEXT;
    if (is_in_string && *byte != '\n')
        return NULL;
    struct ct_token *token = begin_token(parser, CT_TOKEN_CONTROL, byte, 1);
    token->final = *byte;
    return token;
}

const struct ct_token *ct_escape_parse(struct ct_escape_parser *parser, const char **input,
                                       const char *end)
{
    const struct ct_token *token = NULL;
    while (!token && *input < end) {
        uint8_t byte = (uint8_t)**input;
        if (parser->state == CT_PARSING_UTF8) {
            token = parse_utf8(parser, input);
        } else if (byte < ' ') {
            token = parse_control(parser, (*input)++);
        } else if (parser->state == CT_PARSING_STRING || byte == DELETE) {
            ++*input;
        } else if (byte > DELETE) {
            parser->state = CT_PARSING_UTF8;
            parser->length = 0;
        } else if (parser->state == CT_PARSING_TEXT) {
            token = parse_ascii(parser, input, end);
        } else {
            token = parse_sequence(parser, *(*input)++);
        }
    }
    return token;
}
