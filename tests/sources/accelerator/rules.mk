FIXTURES += $(BUILD)/fixtures/libnvidia-ml.so.1

$(BUILD)/fixtures/libnvidia-ml.so.1: tests/sources/accelerator/nvml_stand_in.c
	@mkdir -p $(@D)
	$(UNSANITIZED) -shared -fPIC -Wl,-soname,$(@F) $< -o $@
