.PHONY: test-threads
test-threads:
	@.ci/packages build test
	@$(MAKE) -s $(JOBS) $(BUILD)/threads/countertop BUILD=$(BUILD)/threads CFLAGS='-g -fsanitize=thread'
	@$(MAKE) -s $(JOBS) $(BUILD)/countertop-demo
	@tests/threads/run $(BUILD)/threads/countertop $(BUILD)/countertop-demo
