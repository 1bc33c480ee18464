/* One table of keys, for dispatch, the help screen and the manual. */
#pragma once

#include "base/units.h"

/* A key is a character, or one of these. */
enum {
    CT_KEY_TAB = '\t',
    CT_KEY_ENTER = '\r',
    CT_KEY_ESCAPE = 0x1b,
    CT_KEY_NONE = 0x110000,
    CT_KEY_UP,
    CT_KEY_DOWN,
    CT_KEY_LEFT,
    CT_KEY_RIGHT,
    CT_KEY_SHIFT_LEFT,
    CT_KEY_SHIFT_RIGHT,
    CT_KEY_PAGE_UP,
    CT_KEY_PAGE_DOWN,
    CT_KEY_HOME,
    CT_KEY_END,
    CT_KEY_BACK_TAB,
    CT_KEY_BACKSPACE,
    CT_KEY_DELETE,
    CT_KEY_CLICK,
    CT_KEY_RIGHT_CLICK,
    CT_KEY_WHEEL_UP,
    CT_KEY_WHEEL_DOWN,
    CT_KEY_F0,
};

#define CT_KEY_F(n) (CT_KEY_F0 + (n))
#define CT_CONTROL(letter) ((letter) & 0x1f)

static inline bool ct_is_mouse(uint32_t key)
{
    return key >= CT_KEY_CLICK && key <= CT_KEY_WHEEL_DOWN;
}

struct ct_input {
    uint32_t key;
    int x, y;       /* of the mouse */
    char bytes[15]; /* what the terminal sent, if the key is for a launched command */
    uint8_t byte_count;
};

/* clang-format off */
enum ct_action {
    CT_ACT_NONE,
    CT_ACT_QUIT, CT_ACT_HELP, CT_ACT_BACK, CT_ACT_NEXT_SCREEN, CT_ACT_PREVIOUS_SCREEN, CT_ACT_SCREEN,
    CT_ACT_UP, CT_ACT_DOWN, CT_ACT_PAGE_UP, CT_ACT_PAGE_DOWN, CT_ACT_CHOOSE, CT_ACT_FILTER,
    CT_ACT_NEXT_PANE, CT_ACT_THEME, CT_ACT_REDRAW, CT_ACT_SUSPEND,
    CT_ACT_TAKE_KEYBOARD, CT_ACT_RELEASE_KEYBOARD,
    CT_ACT_COUNTERS, CT_ACT_WATCH, CT_ACT_FORMULA, CT_ACT_NEXT_SET, CT_ACT_PAUSE_COUNTERS, CT_ACT_RESET,
    CT_ACT_SAVE_SETUP,
    CT_ACT_HOLD, CT_ACT_ZOOM_IN, CT_ACT_ZOOM_OUT, CT_ACT_FIT, CT_ACT_EARLIER, CT_ACT_LATER,
    CT_ACT_PAGE_EARLIER, CT_ACT_PAGE_LATER, CT_ACT_STEP_BACK, CT_ACT_STEP_ON, CT_ACT_TO_START,
    CT_ACT_TO_END, CT_ACT_PREVIOUS_MARK, CT_ACT_NEXT_MARK, CT_ACT_GO_TO, CT_ACT_SLOWER, CT_ACT_FASTER,
    CT_ACT_CURSOR_A, CT_ACT_CURSOR_B, CT_ACT_OVERLAY, CT_ACT_TRIGGER, CT_ACT_REMOVE,
    CT_ACT_PROFILE, CT_ACT_TIME_CALLS, CT_ACT_AREAS, CT_ACT_NEXT_TAB, CT_ACT_PREVIOUS_TAB,
    CT_ACT_NEXT_PROFILE,
    CT_ACT_SNAPSHOT, CT_ACT_ANNOTATE, CT_ACT_DELTA, CT_ACT_OPEN, CT_ACT_RECORD,
};
/* clang-format on */

struct ct_binding {
    enum ct_action action; /* CT_ACT_NONE for a heading */
    uint32_t keys[3];
    const char *help;
};

/* Ends with a NULL help. */
extern const struct ct_binding ct_bindings[];

enum ct_action ct_action_for(uint32_t key);
/* "q F10" */
struct ct_shown ct_show_keys(const struct ct_binding *binding);
/* The table as Markdown. */
void ct_keys_print(FILE *out);
