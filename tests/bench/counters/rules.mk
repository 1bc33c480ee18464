BENCH_TOOLS += $(addprefix $(BUILD)/bench/,probe-cost probe-cost-pg fold-cpus.so read-groups)

COUNTERS_BENCH_CC = $(CC) $(DIALECT) $(WARNINGS) $(WERROR) $(CFLAGS) -pthread

$(BUILD)/bench/probe-cost-pg: PROFILING = -pg
$(BUILD)/bench/probe-cost $(BUILD)/bench/probe-cost-pg: tests/bench/counters/probe_cost.c \
                                                        $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(COUNTERS_BENCH_CC) $(PROFILING) $^ -o $@

$(BUILD)/bench/fold-cpus.so: tests/bench/counters/fold_cpus.c
	@mkdir -p $(@D)
	$(COUNTERS_BENCH_CC) -shared -fPIC $< -ldl -o $@

$(BUILD)/bench/read-groups: tests/bench/counters/read_groups.c $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(COUNTERS_BENCH_CC) $^ -o $@
