BENCH_TOOLS += $(BUILD)/synthesize

$(BUILD)/synthesize: $(BUILD)/obj/tests/bench/synthesize.o $(BUILD)/core.a
	$(LINK) $^ $(LDLIBS) -o $@
