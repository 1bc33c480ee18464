/* A Cortex-M core that sits in a fault's handler, as firmware usually does after one. */
#pragma once

#include "target/mcu.h"

/* Emits mcu.fault when the core is newly there or locked up. *told starts as 0. */
void ct_fault_poll(struct ct_host *host, struct ct_mcu *mcu, bool is_locked_up, uint32_t *told);
