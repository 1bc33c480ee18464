BENCH_TOOLS += $(BUILD)/bench/load

$(BUILD)/bench/load: tests/bench/overhead/load.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) $(CFLAGS) -pthread $< -o $@
