FIXTURES += $(BUILD)/fixtures/manual.elf

$(BUILD)/fixtures/manual.elf: tests/manual/board.c src/demo/firmware.c src/demo/firmware.ld
	@mkdir -p $(@D)
	$(FIRMWARE_CC) $(filter %.c,$^) -o $@
