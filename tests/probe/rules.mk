FIXTURES += $(BUILD)/fixtures/probed $(BUILD)/fixtures/measured

# The tests call the counters directly, and the probes only from programs of their own.
$(BUILD)/run-tests: $(call objects,src/probe/capture.c src/probe/counters.c)

$(BUILD)/fixtures/probed: tests/probe/probed.c $(BUILD)/libcountertop.a
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) $(CFLAGS) -pthread $^ -o $@

# Built as a user would: as C++, against an installed copy, with the flags from pkg-config.
LIBRARY_STAGE = $(abspath $(BUILD))/fixtures/stage
$(BUILD)/fixtures/measured: tests/probe/measured.c $(BUILD)/libcountertop.a $(BUILD)/libcountertop.so
	@$(MAKE) -s install-library PREFIX=$(LIBRARY_STAGE) DESTDIR=
	$(CXX) -x c++ -std=c++11 -pedantic -Wall -Wextra -Wconversion -Wshadow $(WERROR) $(CFLAGS) \
	    $< -o $@ \
	    $$(PKG_CONFIG_LIBDIR=$(LIBRARY_STAGE)/lib/pkgconfig PKG_CONFIG_SYSROOT_DIR= \
	       $(PKG_CONFIG) --cflags --libs countertop) -Wl,-rpath,$(LIBRARY_STAGE)/lib
