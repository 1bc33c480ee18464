# The sample workload. Its variables are watched by name, so it always has debug information,
# and it crashes on request, so it never has a sanitizer.
PRODUCTS += $(BUILD)/countertop-demo

$(BUILD)/obj/src/demo/motor.o $(BUILD)/countertop-demo: override CFLAGS += -g -fno-sanitize=all

$(BUILD)/countertop-demo: $(BUILD)/obj/src/demo/motor.o
	$(LINK) $^ -lm -o $@

.PHONY: install
install:: $(BUILD)/countertop-demo
	install -D $< $(DESTDIR)$(PREFIX)/libexec/countertop/countertop-demo

PRODUCTS += $(BUILD)/countertop-demo-opencl

$(BUILD)/countertop-demo-opencl: $(BUILD)/obj/src/demo/opencl.o $(BUILD)/core.a
	$(LINK) $^ $(LDLIBS) -o $@

install:: $(BUILD)/countertop-demo-opencl
	install -D -t $(DESTDIR)$(PREFIX)/libexec/countertop $<

# The sample firmware. clang and lld build for Cortex-M as they are, with no further toolchain.
FIRMWARE_CC = clang-22 --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding \
    -nostdlib -fuse-ld=lld -T src/demo/firmware.ld -std=gnu11 -Iinclude -Isrc -Os -g \
    $(WARNINGS) $(WERROR)

$(BUILD)/firmware.elf: src/demo/firmware.c src/demo/firmware.ld
	@mkdir -p $(@D)
	$(FIRMWARE_CC) $< -o $@

.PHONY: demo-mcu
demo-mcu:
	@.ci/packages build mcu
	@$(MAKE) -s $(JOBS) all $(BUILD)/firmware.elf
	src/demo/demo-mcu $(BUILD)
