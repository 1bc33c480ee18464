FIXTURES    += $(BUILD)/fixtures/known
BENCH_TOOLS += $(BUILD)/fixtures/known

$(BUILD)/fixtures/known: tests/sources/opencl/known.c
	@mkdir -p $(@D)
	$(UNSANITIZED) $< -l:libOpenCL.so.1 -o $@
