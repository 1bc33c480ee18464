FUNCTIONS_FROM := tests/sources/functions/fixtures
FUNCTIONS_TO   := $(BUILD)/fixtures/functions
FUNCTIONS_FIXTURES := $(addprefix $(FUNCTIONS_TO)/,busy busy-frameless libfirst.so libsecond.so \
                          caller caller-hooked thrower)
FIXTURES    += $(FUNCTIONS_FIXTURES)
BENCH_TOOLS += $(FUNCTIONS_FIXTURES) $(FUNCTIONS_TO)/caller-pg $(FUNCTIONS_TO)/count-uprobes

# Without CFLAGS, since a sanitizer would add to what they are known to do.
FUNCTIONS_FLAGS = -D_GNU_SOURCE -Wall -Wextra $(if $(findstring clang,$(CC)),,-Wno-clobbered) \
                  $(WERROR) -O2 -g -pthread

$(FUNCTIONS_TO)/busy $(FUNCTIONS_TO)/busy-frameless: $(FUNCTIONS_FROM)/busy.c
	@mkdir -p $(@D)
	$(CC) $(FUNCTIONS_FLAGS) -f$(if $(findstring frameless,$(@F)),,no-)omit-frame-pointer $< \
	    -Wl,-rpath,'$$ORIGIN' -ldl -o $@

$(FUNCTIONS_TO)/lib%.so: $(FUNCTIONS_FROM)/plugin.c
	@mkdir -p $(@D)
	$(CC) $(FUNCTIONS_FLAGS) -DNAME=$* -shared -fPIC $< -o $@

$(FUNCTIONS_TO)/caller $(FUNCTIONS_TO)/caller-pg: $(FUNCTIONS_FROM)/caller.c
	@mkdir -p $(@D)
	$(CC) $(FUNCTIONS_FLAGS) $(if $(findstring -pg,$(@F)),-pg) $< -Wl,-rpath,'$$ORIGIN' -ldl -o $@

# The library may have been built with a sanitizer, which must then be linked.
$(FUNCTIONS_TO)/caller-hooked: $(FUNCTIONS_FROM)/caller.c $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(CC) $(FUNCTIONS_FLAGS) -finstrument-functions -c $< -o $@.o
	$(LINK) $@.o $(BUILD)/libcountertop.a -ldl -o $@

$(FUNCTIONS_TO)/count-uprobes: $(FUNCTIONS_FROM)/count_uprobes.c
	@mkdir -p $(@D)
	$(CC) $(FUNCTIONS_FLAGS) $< -o $@

$(FUNCTIONS_TO)/thrower: $(FUNCTIONS_FROM)/thrower.cc
	@mkdir -p $(@D)
	$(CXX) $(FUNCTIONS_FLAGS) $< -o $@

guest-programs: $(addprefix $(FUNCTIONS_TO)/,busy caller caller-hooked)
