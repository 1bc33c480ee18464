# The tests that need a PMU, in an emulated arm64 machine.
.PHONY: test-vm guest-programs
test-vm:
	@.ci/packages build vm
	@tests/vm/run $(BUILD)/vm
	@tests/vm/watch $(BUILD)/vm
	@tests/vm/crash $(BUILD)/vm
	@tests/vm/functions $(BUILD)/vm

# What tests/vm/guest.py builds with the cross compiler.
GUEST_PROGRAMS := $(BUILD)/countertop $(addprefix $(BUILD)/fixtures/,counted probed measured-c)
guest-programs: $(GUEST_PROGRAMS)

$(BUILD)/fixtures/measured-c: tests/probe/measured.c $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) $(CFLAGS) -pthread $^ -o $@
