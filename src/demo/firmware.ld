/* QEMU's mps2-an386. Its PSRAM is the one memory that QEMU can share with another program. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw)   : ORIGIN = 0x21000000, LENGTH = 64K
}

ENTRY(on_reset)
stack_top = ORIGIN(RAM) + LENGTH(RAM);
data_image = LOADADDR(.data);

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > FLASH
    .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss : { *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}
