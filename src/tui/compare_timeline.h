/* The panel under the Compare screen's table: the selected signal on both sides. */
#pragma once

#include "report/compare.h"
#include "tui/app.h"

void ct_draw_comparison_timeline(struct ct_canvas *canvas, struct ct_rect rect,
                                 const struct ct_comparison *comparison,
                                 const struct ct_change *change);
