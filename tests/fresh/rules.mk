.PHONY: test-fresh
test-fresh:
	@.ci/packages fresh
	@tests/fresh/run
