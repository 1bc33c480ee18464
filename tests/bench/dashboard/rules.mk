BENCH_TOOLS += $(BUILD)/bench/dashboard-floor

$(BUILD)/bench/dashboard-floor: $(BUILD)/obj/tests/bench/dashboard/floor.o $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LDLIBS) -o $@
