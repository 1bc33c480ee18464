.PHONY: test-board
test-board:
	@.ci/packages build board
	@$(MAKE) -s board WERROR=-Werror
	@$(MAKE) -s $(JOBS) $(BUILD)/strict/countertop BUILD=$(BUILD)/strict WERROR=-Werror
	@tests/board/run $(BOARD)/countertop $(BUILD)/strict/countertop
