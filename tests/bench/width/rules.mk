BENCH_TOOLS += $(addprefix $(BUILD)/bench/,many.so host_calls.so library-calls)

$(BUILD)/bench/%.so: tests/bench/width/%.c
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $< -o $@

$(BUILD)/bench/library-calls: $(BUILD)/obj/tests/bench/width/library_calls.o $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(LINK) $^ -o $@
