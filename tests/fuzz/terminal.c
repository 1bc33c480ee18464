/* The libFuzzer target for a launched command's terminal output. A NUL resizes the emulator to the
 * next two bytes. */
#include "tui/emulator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ct_error err;
    struct ct_canvas canvas = { 0 };
    struct ct_rect rect = { 0, 0, 20, 6 };
    ct_bytes replies = { 0 };
    struct ct_emulator *emulator = ct_emulator_new(rect.width, rect.height, &replies, &err);
    if (!emulator)
        abort();
    for (size_t i = 0; i < size; i++) {
        if (data[i] || i + 2 >= size) {
            ct_emulator_write(emulator, (const char *)data + i, 1);
            continue;
        }
        rect.width = data[++i] % 40;
        rect.height = data[++i] % 20;
        ct_emulator_resize(emulator, rect.width, rect.height);
    }
    ct_canvas_reset(&canvas, rect.width, rect.height);
    ct_emulator_scroll(emulator, 2);
    ct_emulator_draw(emulator, &canvas, rect);
    ct_emulator_free(emulator);
    ct_canvas_fini(&canvas);
    ct_vec_free(&replies);
    return 0;
}
