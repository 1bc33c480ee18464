/*
 * The grammar of a place:
 *
 *     sum     = unary { ("+" | "-") NUMBER }
 *     unary   = "*" unary | "&" unary | "(" TYPE ")" unary | postfix
 *     postfix = primary { "." NAME | "->" NAME | "[" NUMBER "]" }
 *     primary = [FILE ":"] NAME { "::" NAME } | NUMBER | "(" sum ")"
 */
#include "symbols/lvalue.h"

#include "symbols/names.h"

#include <ctype.h>
#include <errno.h>

struct parser {
    const ct_program *program;
    const char *at;
    int depth;
    enum ct_finding failure;
    struct ct_error *err;
};

static bool parse_sum(struct parser *parser, struct ct_lvalue *place);

static bool is_name_character(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static bool accept(struct parser *parser, const char *token)
{
    if (!peek(parser) || !ct_starts_with(parser->at, token))
        return false;
    parser->at += strlen(token);
    return true;
}

static bool expected(struct parser *parser, const char *what)
{
    const char *remedy = "a watch looks like count, file.c:state, cfg->ring.head or levels[0..3]";
    return peek(parser) ? ct_reject(parser->err, remedy, "expected %s at `%s`", what, parser->at)
                        : ct_reject(parser->err, remedy, "expected %s at the end", what);
}

static bool parse_number(struct parser *parser, uint64_t *number)
{
    if (!isdigit((uint8_t)peek(parser)))
        return expected(parser, "a number");
    char *end;
    errno = 0;
    *number = strtoull(parser->at, &end, tolower((uint8_t)parser->at[1]) == 'x' ? 16 : 10);
    if (errno)
        return expected(parser, "a smaller number");
    parser->at = end;
    return true;
}

/* Just past the bracket that closes the one at text, or NULL. */
static const char *skip_brackets(const char *text, char open, char close)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == open) - (*text == close);
        if (depth == 0)
            return text + 1;
    }
    return NULL;
}

static const char *name_end(const char *c)
{
    for (;;) {
        if (is_name_character(*c))
            c++;
        else if (ct_starts_with(c, "::"))
            c += 2;
        else if (*c == '<' && skip_brackets(c, '<', '>'))
            c = skip_brackets(c, '<', '>');
        else
            return c;
    }
}

/* The length of a leading "file.c" or "libfoo.so" that one colon follows, or 0. */
static size_t file_length(const char *text)
{
    size_t length = strcspn(text, ":()[]<>*& ");
    return text[length] == ':' && text[length + 1] != ':' ? length : 0;
}

/* They put a space after each comma of a template's arguments. */
static char *spell_as_compilers_do(const char *start, const char *end)
{
    char *name = ct_calloc(2 * (size_t)(end - start) + 1, 1), *next = name;
    for (const char *c = start; c < end; c++) {
        *next++ = *c;
        if (*c == ',' && c[1] != ' ')
            *next++ = ' ';
    }
    return name;
}

static bool parse_variable(struct parser *parser, struct ct_lvalue *place)
{
    size_t length = file_length(parser->at);
    const char *start = parser->at + (length ? length + 1 : 0), *end = name_end(start);
    if (end == start) {
        parser->at = start;
        return expected(parser, "a name");
    }
    char *where = length ? ct_strndup(parser->at, length) : NULL;
    start += ct_starts_with(start, "::") ? 2 : 0;
    char *name = spell_as_compilers_do(start, end);
    struct ct_object object;
    enum ct_finding lookup = ct_program_find(parser->program, where, name, &object, parser->err);
    free(where);
    free(name);
    if (lookup != CT_FOUND) {
        parser->failure = lookup;
        return false;
    }
    *place = ct_lvalue_of(&object);
    parser->at = end;
    return true;
}

static bool parse_primary(struct parser *parser, struct ct_lvalue *place)
{
    if (accept(parser, "("))
        return parse_sum(parser, place) && (accept(parser, ")") || expected(parser, "`)`"));
    if (!isdigit((uint8_t)peek(parser)) || file_length(parser->at))
        return parse_variable(parser, place);
    const struct ct_image *executable = parser->program->at;
    *place =
        (struct ct_lvalue){ executable, .type.module = executable->module, .is_address = true };
    return parse_number(parser, &place->route.offsets[0]);
}

/* A class's static member is a variable of its own. */
static bool select_static(struct parser *parser, struct ct_lvalue *place, const char *member)
{
    if (place->type.shape != CT_SHAPE_RECORD)
        return false;
    ct_each_child(child, &place->type.die) {
        if (!ct_streq(ct_or(ct_dw.dwarf_diename(child), ""), member))
            continue;
        char *name = ct_die_qualified_name(place->type.module, child, NULL);
        struct ct_object object;
        bool is_found =
            ct_program_find(parser->program, NULL, name, &object, parser->err) == CT_FOUND;
        free(name);
        if (is_found)
            *place = ct_lvalue_of(&object);
        return is_found;
    }
    return false;
}

static bool parse_member(struct parser *parser, struct ct_lvalue *place)
{
    if (!is_name_character(peek(parser)))
        return expected(parser, "a member's name");
    const char *end = name_end(parser->at);
    char *name = ct_strndup(parser->at, (size_t)(end - parser->at));
    parser->at = end;
    bool is_found =
        ct_lvalue_select(place, name, parser->err) || select_static(parser, place, name);
    free(name);
    return is_found;
}

static bool parse_index(struct parser *parser, struct ct_lvalue *place)
{
    bool is_negative = accept(parser, "-");
    uint64_t index = 0;
    return parse_number(parser, &index) && (accept(parser, "]") || expected(parser, "`]`")) &&
           ct_lvalue_index(place, (int64_t)(is_negative ? -index : index), parser->err);
}

static bool parse_postfix(struct parser *parser, struct ct_lvalue *place)
{
    for (bool is_good = parse_primary(parser, place); is_good;) {
        if (place->type.shape == CT_SHAPE_REFERENCE && !place->is_address)
            is_good = ct_lvalue_dereference(place, parser->err);
        else if (accept(parser, ".") || accept(parser, "->"))
            is_good = parse_member(parser, place);
        else if (accept(parser, "["))
            is_good = parse_index(parser, place);
        else
            return true;
    }
    return false;
}

/* A cast reads the same memory as another type; it converts nothing. */
static void cast(struct ct_lvalue *place, struct ct_datatype type)
{
    /* What cannot hold a pointer stands for its own address, as an array does in C. */
    bool decays = place->is_address || place->type.shape == CT_SHAPE_ARRAY ||
                  (place->type.shape == CT_SHAPE_UNKNOWN && place->type.size != type.size);
    place->is_address = decays && type.shape == CT_SHAPE_POINTER;
    place->type = place->is_address ? ct_datatype_element(type) : type;
}

/* Past "(TYPE)" if that comes next, or NULL. Brackets hold a type when an operand follows them. */
static const char *cast_end(struct parser *parser)
{
    const char *end = peek(parser) == '(' ? skip_brackets(parser->at, '(', ')') : NULL;
    char next = *ct_or(end ? end + strspn(end, " \t") : NULL, "");
    return next && (is_name_character(next) || strchr("(*&:", next)) ? end : NULL;
}

static bool parse_unary(struct parser *parser, struct ct_lvalue *place)
{
    if (++parser->depth > CT_MAX_NESTING)
        return ct_reject(parser->err, "", "a watch nests at most %d deep", CT_MAX_NESTING);
    if (accept(parser, "*"))
        return parse_unary(parser, place) && ct_lvalue_dereference(place, parser->err);
    if (accept(parser, "&"))
        return parse_unary(parser, place) && (place->is_address = true);
    const char *end = cast_end(parser);
    if (!end)
        return parse_postfix(parser, place);

    char *name = ct_strndup(parser->at + 1, (size_t)(end - parser->at - 2));
    struct ct_datatype type;
    parser->at = end;
    bool is_good = parse_unary(parser, place) &&
                   ct_program_find_type(parser->program, ct_text_trim(name), &type, parser->err);
    free(name);
    if (is_good)
        cast(place, type);
    return is_good;
}

/* SYMBOL+OFFSET counts bytes, and what lies there has no type. After & or a cast it is as in C. */
static bool parse_sum(struct parser *parser, struct ct_lvalue *place)
{
    if (!parse_unary(parser, place))
        return false;
    for (bool adds; (adds = accept(parser, "+")) || accept(parser, "-");) {
        uint64_t offset = 0;
        if (!parse_number(parser, &offset))
            return false;
        if (place->is_address)
            offset *= CT_MAX(place->type.size, 1);
        else
            *place =
                (struct ct_lvalue){ place->image, place->route, .type.module = place->type.module };
        ct_lvalue_advance(place, adds ? offset : -offset);
    }
    return true;
}

enum ct_finding ct_lvalue_parse(const ct_program *program, const char *text,
                                struct ct_lvalue *place, struct ct_error *err)
{
    struct parser parser = { program, text, .failure = CT_REFUSED, .err = err };
    if (!parse_sum(&parser, place) || (peek(&parser) && !expected(&parser, "the end")))
        return parser.failure;
    place->is_address = false;
    return CT_FOUND;
}
