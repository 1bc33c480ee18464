/* Added to the sample firmware, so that it has the variables that the manual names. */
struct {
    char pcTaskName[16];
} control_block, *pxCurrentTCB = &control_block;

int adc_value;
