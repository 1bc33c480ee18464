FIXTURES += $(BUILD)/fixtures/run-sample-tests

$(BUILD)/fixtures/run-sample-tests: $(call objects,tests/runner/sample_tests.c \
    tests/support/skips.c tests/support/timeouts.c) $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LDLIBS) $(shell $(PKG_CONFIG) --libs criterion) -o $@
