#include "tui/keys.h"

/* clang-format off */
const struct ct_binding ct_bindings[] = {
    { CT_ACT_NONE,            { 0 },                            "Getting about" },
    { CT_ACT_QUIT,            { 'q', CT_KEY_F(10), CT_CONTROL('c') }, "quit" },
    { CT_ACT_HELP,            { '?', 'h', CT_KEY_F(1) },        "list the keys" },
    { CT_ACT_SCREEN,          { '1' },                          "go to that screen" },
    { CT_ACT_NEXT_SCREEN,     { CT_KEY_TAB },                   "next screen" },
    { CT_ACT_PREVIOUS_SCREEN, { CT_KEY_BACK_TAB },              "previous screen" },
    { CT_ACT_UP,              { CT_KEY_UP, 'k' },               "select the row above" },
    { CT_ACT_DOWN,            { CT_KEY_DOWN, 'j' },             "select the row below" },
    { CT_ACT_PAGE_UP,         { CT_KEY_PAGE_UP },               "a page up" },
    { CT_ACT_PAGE_DOWN,       { CT_KEY_PAGE_DOWN },             "a page down" },
    { CT_ACT_CHOOSE,          { CT_KEY_ENTER },                 "attach to a process; put a row on the scope" },
    { CT_ACT_FILTER,          { '/', CT_KEY_F(4) },             "filter the rows" },
    { CT_ACT_BACK,            { CT_KEY_ESCAPE },                "back: filter, cursors, hold, screen, process" },
    { CT_ACT_TAKE_KEYBOARD,   { 'i' },                          "give the keyboard to the launched command" },
    { CT_ACT_RELEASE_KEYBOARD, { CT_CONTROL(']') },             "take the keyboard back from it" },
    { CT_ACT_NEXT_PANE,       { 'N' },                          "next pane, of several recordings" },
    { CT_ACT_THEME,           { 'T' },                          "next theme" },
    { CT_ACT_REDRAW,          { CT_CONTROL('l') },              "redraw" },
    { CT_ACT_SUSPEND,         { CT_CONTROL('z') },              "suspend" },

    { CT_ACT_NONE,            { 0 },                            "Measuring" },
    { CT_ACT_COUNTERS,        { 'c' },                          "switch signals and events on and off" },
    { CT_ACT_WATCH,           { 'w' },                          "watch a variable" },
    { CT_ACT_FORMULA,         { 'm' },                          "add a formula" },
    { CT_ACT_NEXT_SET,        { 'e' },                          "count the next named set of events" },
    { CT_ACT_PAUSE_COUNTERS,  { 'p' },                          "stop or start the counters" },
    { CT_ACT_RESET,           { 'z' },                          "reset totals and statistics" },
    { CT_ACT_SAVE_SETUP,      { 'W', CT_KEY_F(2) },             "save the set-up as an INI file" },

    { CT_ACT_NONE,            { 0 },                            "Time" },
    { CT_ACT_HOLD,            { ' ' },                          "hold the picture; play or pause a replay" },
    { CT_ACT_ZOOM_IN,         { '+', '=' },                     "zoom in" },
    { CT_ACT_ZOOM_OUT,        { '-' },                          "zoom out" },
    { CT_ACT_FIT,             { 'f' },                          "fit everything, or the cursors' range" },
    { CT_ACT_EARLIER,         { CT_KEY_LEFT },                  "earlier; moves the cursor if there is one" },
    { CT_ACT_LATER,           { CT_KEY_RIGHT },                 "later" },
    { CT_ACT_PAGE_EARLIER,    { CT_KEY_SHIFT_LEFT, 'H' },       "much earlier" },
    { CT_ACT_PAGE_LATER,      { CT_KEY_SHIFT_RIGHT, 'L' },      "much later" },
    { CT_ACT_STEP_BACK,       { ',' },                          "one poll back" },
    { CT_ACT_STEP_ON,         { '.' },                          "one poll on" },
    { CT_ACT_TO_START,        { CT_KEY_HOME },                  "the start" },
    { CT_ACT_TO_END,          { CT_KEY_END },                   "the end, or now" },
    { CT_ACT_PREVIOUS_MARK,   { '[' },                          "previous snapshot, finding or run" },
    { CT_ACT_NEXT_MARK,       { ']' },                          "next snapshot, finding or run" },
    { CT_ACT_GO_TO,           { 'g' },                          "go to a time or snapshot" },
    { CT_ACT_SLOWER,          { '<' },                          "replay slower" },
    { CT_ACT_FASTER,          { '>' },                          "replay faster" },

    { CT_ACT_NONE,            { 0 },                            "Scope" },
    { CT_ACT_CURSOR_A,        { 'a' },                          "cursor A; in Compare, side A" },
    { CT_ACT_CURSOR_B,        { 'b' },                          "cursor B; in Compare, side B" },
    { CT_ACT_OVERLAY,         { 'o' },                          "stack or overlay the traces" },
    { CT_ACT_TRIGGER,         { 't' },                          "trigger on the selected channel" },
    { CT_ACT_REMOVE,          { 'x', CT_KEY_DELETE },           "take the selected channel off" },

    { CT_ACT_NONE,            { 0 },                            "Functions" },
    { CT_ACT_PROFILE,         { 'P' },                          "start or stop the profile" },
    { CT_ACT_TIME_CALLS,      { 'F' },                          "time each call of some functions" },
    { CT_ACT_AREAS,           { 'A' },                          "show only some functions" },
    { CT_ACT_NEXT_TAB,        { 'v' },                          "next view: flame graph, waiting, calls" },
    { CT_ACT_PREVIOUS_TAB,    { 'V' },                          "previous view" },
    { CT_ACT_NEXT_PROFILE,    { 'E' },                          "next profile: another event, or waiting" },

    { CT_ACT_NONE,            { 0 },                            "Keeping" },
    { CT_ACT_SNAPSHOT,        { 's' },                          "save a snapshot, with the history" },
    { CT_ACT_ANNOTATE,        { 'n' },                          "name and annotate the last snapshot" },
    { CT_ACT_DELTA,           { 'd' },                          "what changed since the last snapshot" },
    { CT_ACT_OPEN,            { 'O' },                          "open a recording to compare with" },
    { CT_ACT_RECORD,          { 'r' },                          "start or stop recording" },
    { CT_ACT_NONE,            { 0 },                            NULL },
};
/* clang-format on */

enum ct_action ct_action_for(uint32_t key)
{
    key = key >= '1' && key <= '9' ? '1' : key;
    for (const struct ct_binding *binding = ct_bindings; key && binding->help; binding++)
        for (size_t i = 0; i < CT_COUNT(binding->keys); i++)
            if (binding->keys[i] == key)
                return binding->action;
    return CT_ACT_NONE;
}

static struct ct_shown show_key(uint32_t key)
{
    static const char *const names[] = { "Up",      "Down",      "Left", "Right", "S-Left",
                                         "S-Right", "PgUp",      "PgDn", "Home",  "End",
                                         "S-Tab",   "Backspace", "Del" };
    if (key >= CT_KEY_F0)
        return ct_show("F%u", key - CT_KEY_F0);
    if (key >= CT_KEY_UP)
        return ct_show("%s", key - CT_KEY_UP < CT_COUNT(names) ? names[key - CT_KEY_UP] : "mouse");
    const char *name = key == CT_KEY_TAB      ? "Tab"
                       : key == CT_KEY_ENTER  ? "Enter"
                       : key == CT_KEY_ESCAPE ? "Esc"
                       : key == ' '           ? "Space"
                       : key == '1'           ? "1-9"
                                              : NULL;
    return name ? ct_show("%s", name) : key < ' ' ? ct_show("^%c", '@' + key) : ct_show("%c", key);
}

struct ct_shown ct_show_keys(const struct ct_binding *binding)
{
    struct ct_shown shown = show_key(binding->keys[0]);
    for (size_t i = 1; i < CT_COUNT(binding->keys) && binding->keys[i]; i++)
        shown = ct_show("%s %s", shown.text, show_key(binding->keys[i]).text);
    return shown;
}

void ct_keys_print(FILE *out)
{
    for (const struct ct_binding *binding = ct_bindings; binding->help; binding++) {
        if (binding->action)
            fprintf(out, "| `%s` | %s |\n", ct_show_keys(binding).text, binding->help);
        else
            fprintf(out, "%s| %s | |\n|---|---|\n", binding == ct_bindings ? "" : "\n",
                    binding->help);
    }
}
