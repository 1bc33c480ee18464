# make            build/countertop; installs nothing
# make run        the demo            make test     the tests, under ASan and UBSan
# make lint       style and layers    make bench    the figures in doc/performance.md
# make test-vm    the tests that need hardware counters, in an emulated arm64 machine
# make demo-mcu   the demo on an emulated microcontroller
# run, demo-mcu, test, test-vm, lint and bench first install the Debian packages that they lack.
#
# A folder that needs rules of its own keeps them in a rules.mk beside its code.

BUILD      ?= build
PREFIX     ?= /usr/local
CFLAGS     ?= -O2 -g
PKG_CONFIG ?= pkg-config
MAKEFLAGS  += --no-builtin-rules --no-print-directory
JOBS       := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Unless CC is set, clang 22 replaces a default compiler that is too old for C23.
ifeq ($(origin CC),default)
CC := $(shell .ci/check-compiler cc 2>/dev/null && echo cc || echo clang-22)
endif
# C++ fixtures link with C objects, so both must use the same sanitizer runtime.
ifeq ($(origin CXX),default)
CXX = $(if $(findstring clang,$(CC)),$(subst clang,clang++,$(firstword $(CC))),g++)
endif

MODULES   := ncursesw inih jansson libzstd zlib
WARNINGS  := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
             -Wmissing-prototypes -Wundef -Wvla -Wno-format-zero-length
DIALECT    = -std=gnu23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc
COMPILE    = $(CC) $(DIALECT) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(CFLAGS) -pthread -MMD -MP
LINK       = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed,-z,now
LDLIBS     = $(shell $(PKG_CONFIG) --libs $(MODULES)) -lunistring -lcsv -ldl -lm
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Everything is built again when these change. Installing takes what was built, whatever its flags,
# so that `sudo make install` compiles nothing.
FLAGS_FILE := $(BUILD)/flags
ifeq ($(filter-out install% uninstall,$(or $(MAKECMDGOALS),all)),)
$(eval $(file <$(FLAGS_FILE)))
endif
define FLAGS :=
CC       := $(subst $$,$$$$,$(CC))
CPPFLAGS := $(subst $$,$$$$,$(CPPFLAGS))
CFLAGS   := $(subst $$,$$$$,$(CFLAGS))
LDFLAGS  := $(subst $$,$$$$,$(LDFLAGS))
# $(DIALECT) $(WARNINGS) $(LINK)
endef

find     = $(sort $(shell find $1 -name '$2' 2>/dev/null))
objects  = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

LAYERS       := base symbols target sources model import recording engine report tui
CORE_SOURCES := $(filter-out %.bpf.c,$(call find,$(addprefix src/,$(LAYERS)),*.c))
CLI_SOURCES  := $(call find,src/cli,*.c)
TEST_SOURCES := $(call find,tests,*_test.c) $(call find,tests/support,*.c)
CODE         := $(call find,src include tests doc,*.[ch]) $(call find,tests,*.cc)

# What rules.mk files add to: things to build for users, for the tests and for the benchmarks.
PRODUCTS := $(BUILD)/countertop
FIXTURES :=
BENCH_TOOLS :=

.PHONY: all run test check check-compiler lint lint-headers tidy format bench bench-tools clean
all:
include $(call find,src tests doc,rules.mk)
all: $(PRODUCTS)

ifneq ($(strip $(FLAGS)),$(strip $(file <$(FLAGS_FILE))))
.PHONY: $(FLAGS_FILE)
$(FLAGS_FILE): check-compiler
endif
$(FLAGS_FILE):
	$(shell mkdir -p $(@D))$(file >$@,$(FLAGS))

check-compiler:
	@.ci/check-compiler $(CC)

$(PRODUCTS) $(FIXTURES) $(BENCH_TOOLS): private .EXTRA_PREREQS := $(FLAGS_FILE)

$(BUILD)/obj/%.o: %.c $(FLAGS_FILE)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/core.a: $(call objects,$(CORE_SOURCES))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/countertop: $(call objects,$(CLI_SOURCES)) $(BUILD)/core.a
	$(LINK) $^ $(LDLIBS) -o $@

run:
	@.ci/packages build
	@$(MAKE) -s $(JOBS) all
	$(BUILD)/countertop demo

# Tests find the program in BUILD_DIR and their fixtures under SOURCE_DIR.
TEST_DIALECT = -Itests -DBUILD_DIR='"$(abspath $(BUILD))"' -DSOURCE_DIR='"$(CURDIR)"'
$(BUILD)/obj/tests/%.o: DIALECT += $(TEST_DIALECT)

$(BUILD)/run-tests: $(call objects,$(TEST_SOURCES)) $(BUILD)/core.a
	$(LINK) $^ $(LDLIBS) $(shell $(PKG_CONFIG) --libs criterion vterm) -o $@

# ONLY='text/*' picks tests by suite and name.
test:
	@.ci/packages build test
	@$(MAKE) -s $(JOBS) check BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)' WERROR=-Werror

check: $(PRODUCTS) $(FIXTURES) $(BUILD)/run-tests
	$(BUILD)/run-tests --jobs 2 $(if $(ONLY),--filter '$(ONLY)')

lint:
	@.ci/packages build test lint
	@clang-format-22 --dry-run --Werror $(CODE)
	.ci/layers
	.ci/lint-scripts
	@$(MAKE) -s lint-headers
	@$(MAKE) -s $(JOBS) all BUILD=$(BUILD)/strict WERROR=-Werror
	@$(MAKE) -s $(JOBS) -k tidy

# Users compile the public headers, in older dialects than ours.
HEADER_FLAGS := -fsyntax-only -Iinclude -pedantic -Wall -Wextra -Wconversion -Wshadow -Wundef -Werror
lint-headers:
	@set -e; for compiler in '$(CC)' clang-22; do for header in $(call find,include,*.h); do \
	    for dialect in 'c -std=c99' 'c++ -std=c++11'; do \
	        echo "#include \"$$header\"" | $$compiler $(HEADER_FLAGS) -x $$dialect -; \
	    done; done; done

# At its default depth the analyzer takes six times as long. In clang 22 it does not recognize the
# builtin behind C23's va_start, and would report every va_list as uninitialized.
TIDY_FLAGS := $(WARNINGS) -Xclang -analyzer-config -Xclang max-nodes=30000 \
              -D__builtin_c23_va_start=__builtin_va_start
tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(CODE)))

$(BUILD)/tidy/%.ok: % .clang-tidy tests/.clang-tidy $(filter %.h,$(CODE))
	@mkdir -p $(@D)
	clang-tidy-22 --quiet $< -- $(DIALECT) $(TEST_DIALECT) $(TIDY_FLAGS) >$@.log 2>&1 || \
	    { cat $@.log; false; }
	@touch $@

format:
	@clang-format-22 -i $(CODE)

# ONLY=dashboard picks benchmarks by name.
bench:
	@.ci/packages build test bench opencl
	@$(MAKE) -s $(JOBS) bench-tools
	tests/bench/run $(BUILD) $(ONLY)

bench-tools: $(PRODUCTS) $(BENCH_TOOLS)

clean:
	rm -rf $(BUILD)

-include $(call find,$(BUILD)/obj,*.d)
