FIXTURES    += $(BUILD)/fixtures/counted
BENCH_TOOLS += $(BUILD)/fixtures/counted

# Without CFLAGS, since a sanitizer would add to what it is known to do.
$(BUILD)/fixtures/counted: tests/sources/perf/counted.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) -O2 -g -no-pie -pthread $< -o $@
