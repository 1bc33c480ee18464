/* Summarising pages into their parent. */
#pragma once

#include "model/catalog.h"
#include "model/page.h"

/* Fills in a page that has only its level and children. */
void ct_roll_up(struct ct_page *parent, const struct ct_catalog *catalog);
