/* The debug and trace registers of a Cortex-M core, under Arm's names. */
#pragma once

#define CT_CPUID 0xE000ED00U

#define CT_DHCSR 0xE000EDF0U
#define CT_DHCSR_HALT (1U << 17)
#define CT_DHCSR_LOCKUP (1U << 19)
#define CT_DHCSR_RESET (1U << 25) /* reading clears it */
#define CT_DCRDR 0xE000EDF8U

#define CT_DEMCR 0xE000EDFCU
#define CT_DEMCR_TRCENA (1U << 24)

#define CT_DWT_CTRL 0xE0001000U
#define CT_DWT_CYCCNTENA (1U << 0)
#define CT_DWT_POSTPRESET(steps) ((steps) << 1)
#define CT_DWT_CYCTAP (1U << 9)
#define CT_DWT_PCSAMPLENA (1U << 12)
#define CT_DWT_EXCTRCENA (1U << 16)
#define CT_DWT_NOTRCPKT (1U << 27)
#define CT_DWT_NUMCOMP(ctrl) ((ctrl) >> 28)
#define CT_DWT_PCSR 0xE000101CU
#define CT_DWT_COMP(n) (0xE0001020U + 16 * (n))
#define CT_DWT_MASK(n) (0xE0001024U + 16 * (n))
#define CT_DWT_FUNCTION(n) (0xE0001028U + 16 * (n))

/* A trace packet has two bits for the number of its comparator. */
#define CT_TRACED_COMPARATORS 4

#define CT_ITM_TCR 0xE0000E80U
#define CT_ITM_ITMENA (1U << 0)
#define CT_ITM_TSENA (1U << 1)
#define CT_ITM_TXENA (1U << 3) /* passes on the DWT's packets */
#define CT_ITM_LAR 0xE0000FB0U
#define CT_UNLOCK_KEY 0xC5ACCE55U
