/* What the kernel saved of its log when an earlier boot crashed. */
#pragma once

#include "base/base.h"

#define CT_MAX_PSTORE_LINES 1000

/* Emits the last lines of the newest records as log.pstore. False if there are none. */
bool ct_pstore_emit(struct ct_host *host);
