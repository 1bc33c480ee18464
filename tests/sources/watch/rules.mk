PUPPET       := $(BUILD)/fixtures/watch
PUPPET_FILES := $(PUPPET)/puppet $(PUPPET)/libplugin.so
FIXTURES     += $(PUPPET_FILES)
BENCH_TOOLS  += $(PUPPET_FILES)
guest-programs: $(PUPPET_FILES)

# Without CFLAGS, since a sanitizer would add accesses of its own.
PUPPET_CC = $(CC) $(DIALECT) $(WARNINGS) $(WERROR) -O2 -g -pthread

$(PUPPET)/liblinked.so $(PUPPET)/libplugin.so: tests/sources/watch/fixtures/library.c
	@mkdir -p $(@D)
	$(PUPPET_CC) -shared -fPIC $(if $(findstring plugin,$(@F)),-DPLUGIN) $< -o $@

# The tests need a copy relocation, which on x86 GCC makes by default and clang on request.
COPY_RELOCATIONS = $(if $(and $(findstring clang,$(CC)),$(findstring x86,$(shell $(CC) -dumpmachine))), \
                       -fdirect-access-external-data)
$(PUPPET)/puppet: tests/sources/watch/fixtures/puppet.c $(PUPPET)/liblinked.so
	$(PUPPET_CC) -fPIE -pie $(COPY_RELOCATIONS) $< -L$(@D) -llinked -Wl,-rpath,'$$ORIGIN' -ldl -o $@

BENCH_TOOLS += $(BUILD)/fixtures/read_floor

$(BUILD)/fixtures/read_floor: tests/sources/watch/fixtures/read_floor.c
	@mkdir -p $(@D)
	$(PUPPET_CC) $< -o $@
