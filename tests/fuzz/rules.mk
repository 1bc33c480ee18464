# Each NAME.c here is a libFuzzer target. `make fuzz` runs them all, or those in ONLY, each inside
# its own corpus folder.
FUZZ_SECONDS ?= 120
FUZZERS      := $(or $(ONLY),$(basename $(notdir $(wildcard tests/fuzz/*.c))))

.PHONY: fuzz
fuzz:
	@.ci/packages build fuzz
	@$(MAKE) -s $(JOBS) $(FUZZERS:%=$(BUILD)/fuzz/fuzz-%) BUILD=$(BUILD)/fuzz CC=clang-22 \
	    CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'
	@set -e; for name in $(FUZZERS); do \
	    mkdir -p $(BUILD)/fuzz/corpus/$$name; \
	    (cd $(BUILD)/fuzz/corpus/$$name && ../../fuzz-$$name -max_total_time=$(FUZZ_SECONDS) \
	        -timeout=10 -artifact_prefix=../../ .); \
	done

$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(call objects,tests/support/tape.c tests/support/ruling.c) $(BUILD)/core.a
	$(LINK) -fsanitize=fuzzer $^ $(LDLIBS) -o $@
