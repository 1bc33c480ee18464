#pragma once

#include "base/units.h"

/* "CL_OUT_OF_RESOURCES (-5)". */
struct ct_shown ct_cl_status_name(int32_t status);
