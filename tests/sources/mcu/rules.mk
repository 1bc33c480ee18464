DEBUG_PORT  := $(BUILD)/fixtures/debug_port
FIXTURES    += $(DEBUG_PORT) $(BUILD)/firmware.elf
BENCH_TOOLS += $(DEBUG_PORT) $(BUILD)/firmware.elf

# Without CFLAGS, since a sanitizer would only slow every exchange.
$(DEBUG_PORT): tests/sources/mcu/fixtures/debug_port.c src/target/cortex_m.h
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) -O2 -g $< -o $@

FIXTURES += $(BUILD)/fixtures/self_measuring_plain.elf $(BUILD)/fixtures/self_measuring_in_ram.elf

$(BUILD)/fixtures/self_measuring%.elf: tests/sources/mcu/fixtures/self_measuring.c \
    src/probe/capture.c src/probe/cortex_m.c include/countertop/probe.h
	@mkdir -p $(@D)
	$(FIRMWARE_CC) $(if $(findstring _ram,$*),-DREGISTERS_IN_RAM -DCT_APOLLO=4) $< src/probe/capture.c -o $@

$(addprefix $(BUILD)/tidy/,src/demo/firmware.c.ok src/probe/cortex_m.c.ok \
    tests/sources/mcu/fixtures/self_measuring.c.ok): \
    TIDY_FLAGS += --target=thumbv7em-none-eabi -ffreestanding
