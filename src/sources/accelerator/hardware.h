/* What the sources of accelerators share: where sysfs has them, and the facts common to all. */
#pragma once

#include "base/vec.h"

#define CT_XRT_DEVICES "/sys/class/drm/renderD*/device/kds_custat_raw"
#define CT_AIE_PARTITIONS "/sys/class/aie/aiepart_*"
#define CT_NVIDIA_DEVICES "/sys/bus/pci/drivers/nvidia/*:*"
#define CT_REMOTEPROCS "/sys/class/remoteproc/remoteproc*"
#define CT_OLD_REMOTEPROCS "/sys/kernel/debug/remoteproc/remoteproc*"

/* Whether power management has suspended the device in this folder. */
bool ct_device_is_asleep(const char *folder);

/* Bytes a second, each way, on the link of the PCIe device in this folder. NaN if unknown. `which`
 * is "current" or "max". */
double ct_pcie_bandwidth(const char *folder, const char *which);
