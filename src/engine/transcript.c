#include "engine/transcript.h"

#include "base/file.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_STORED_BYTES = 32 << 20,
    ERASE_SCROLLBACK = 3, /* the parameter of ED */
};

static char buffer[CT_FORWARDER_READ_BYTES + sizeof((struct ct_escape_parser *)0)->sequence];

/* `ulimit -f` applies to a memory file too. */
static size_t get_capacity(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &limit);
    return (size_t)CT_CLAMP(limit.rlim_cur, 1, MAX_STORED_BYTES);
}

static bool is_replayable(const struct ct_token *token)
{
    if (ct_token_matches(token, CT_TOKEN_CSI, "J"))
        return token->parameters[0] != ERASE_SCROLLBACK;
    return token->kind == CT_TOKEN_TEXT ||
           ct_token_matches(token, CT_TOKEN_CONTROL, "\b\t\n\v\f\r\016\017") ||
           ct_token_matches(token, CT_TOKEN_CSI, "m@ABCDEFGHKLMPSTX`bdfsu") ||
           ct_token_matches(token, CT_TOKEN_ESCAPE, "78DEM") || ct_token_selects_charset(token);
}

static void track_terminal_state(struct ct_transcript *transcript, const struct ct_token *token)
{
    if (token->kind == CT_TOKEN_TEXT) {
        transcript->is_mid_line = true;
    } else if (token->kind == CT_TOKEN_CONTROL) {
        transcript->is_mid_line &= token->final != '\n';
        transcript->has_attributes |= token->final == '\016';
    } else if (ct_token_matches(token, CT_TOKEN_CSI, "K")) {
        transcript->is_mid_line &= !transcript->is_after_return;
    } else {
        transcript->uses_screen_position |= ct_token_matches(token, CT_TOKEN_CSI, "Hdf");
        transcript->has_attributes |=
            ct_token_matches(token, CT_TOKEN_CSI, "m") || ct_token_selects_charset(token);
    }
    transcript->is_after_return = ct_token_matches(token, CT_TOKEN_CONTROL, "\r");
}

static void store_bytes(struct ct_transcript *transcript, const char *bytes, size_t length)
{
    size_t capacity = get_capacity();
    while (length) {
        size_t offset = (size_t)(transcript->stored_bytes % capacity);
        ssize_t written =
            pwrite(transcript->storage_fd, bytes, CT_MIN(length, capacity - offset), (off_t)offset);
        if (written <= 0)
            return;
        transcript->stored_bytes += (size_t)written;
        bytes += written;
        length -= (size_t)written;
    }
}

/* The pty has added a CR to each LF, and the terminal would add another. */
static void write_buffer(const struct ct_transcript *transcript, size_t length)
{
    int fd = transcript->terminal_fd;
    ct_write_blocking(fd, buffer, ct_undo_onlcr(fd, buffer, length));
}

void ct_transcript_append(struct ct_transcript *transcript, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    size_t kept_length = 0;
    for (const struct ct_token *token;
         (token = ct_escape_parse(&transcript->parser, &bytes, end));) {
        if (transcript->parser.is_alternate_screen || !is_replayable(token))
            continue;
        track_terminal_state(transcript, token);
        memcpy(buffer + kept_length, token->bytes, token->length);
        kept_length += token->length;
    }
    if (transcript->storage_fd >= 0)
        store_bytes(transcript, buffer, kept_length);
    else
        write_buffer(transcript, kept_length);
}

static void write_text(const struct ct_transcript *transcript, const char *text)
{
    ct_write_blocking(transcript->terminal_fd, text, strlen(text));
}

/* The command started on an empty screen, so the user's must scroll away, or be overwritten. */
static void scroll_screen_away(const struct ct_transcript *transcript)
{
    struct winsize size = { 0 };
    ioctl(transcript->terminal_fd, TIOCGWINSZ, &size);
    for (int row = 1; row < size.ws_row; row++)
        write_text(transcript, "\n");
    write_text(transcript, "\033[H");
}

static ssize_t load_bytes(const struct ct_transcript *transcript, uint64_t position)
{
    size_t length = (size_t)CT_MIN(sizeof buffer, transcript->stored_bytes - position);
    return pread(transcript->storage_fd, buffer, length, (off_t)(position % get_capacity()));
}

/* Returns the position of the first complete line, after saying how much the ring has lost. */
static uint64_t skip_overwritten(const struct ct_transcript *transcript)
{
    if (transcript->stored_bytes <= get_capacity())
        return 0;
    uint64_t position = transcript->stored_bytes - get_capacity();
    ssize_t length = load_bytes(transcript, position);
    const char *newline = length > 0 ? memchr(buffer, '\n', (size_t)length) : NULL;
    if (newline)
        position += (size_t)(newline + 1 - buffer);
    snprintf(buffer, sizeof buffer,
             "countertop: the first %" PRIu64 " bytes of the command's output are omitted\r\n",
             position);
    write_text(transcript, buffer);
    return position;
}

void ct_transcript_replay(struct ct_transcript *transcript)
{
    if (transcript->uses_screen_position)
        scroll_screen_away(transcript);
    uint64_t position = skip_overwritten(transcript);
    for (ssize_t length; (length = load_bytes(transcript, position)) > 0;
         position += (size_t)length)
        write_buffer(transcript, (size_t)length);
    ct_close(&transcript->storage_fd);
    ct_transcript_finish(transcript);
}

void ct_transcript_finish(struct ct_transcript *transcript)
{
    if (transcript->has_attributes)
        write_text(transcript, "\033[m\033(B\017");
    if (transcript->is_mid_line)
        write_text(transcript, "\r\n");
    transcript->has_attributes = transcript->is_mid_line = false;
}
