/* One accelerator on the Units screen: its verdict, its grid of tiles, and its tables. */
#pragma once

#include "report/devices.h"
#include "tui/app.h"

struct ct_device_view {
    int scroll;        /* rows above the top; drawing keeps it within bounds */
    bool shows_stalls; /* the grid is coloured by kind of stall, and not by work */
};

void ct_draw_device(struct ct_app *app, struct ct_rect rect, const struct ct_device *device,
                    struct ct_device_view *view);
