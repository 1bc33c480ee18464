# The dashboard shares these with libcountertop.
CORE_SOURCES += src/probe/generic.c src/probe/refusal.c

LIBRARY_VERSION := 1.0
LIBRARY_SONAME  := libcountertop.so.1
LIBRARY_SOURCES := $(addprefix src/probe/,capture.c counters.c generic.c hooks.c probes.c refusal.c \
                   share.c writers.c)
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/obj/pic/%.o,$(LIBRARY_SOURCES))
LIBRARIES       := $(BUILD)/libcountertop.a $(BUILD)/libcountertop.so
PRODUCTS        += $(LIBRARIES)

$(BUILD)/obj/pic/%.o: %.c $(FLAGS_FILE)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -c $< -o $@

$(BUILD)/libcountertop.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

# It is never unloaded, since threads call into it as they end.
$(BUILD)/libcountertop.so: $(LIBRARY_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(LIBRARY_SONAME),-z,nodelete $^ -o $(@D)/$(LIBRARY_SONAME)
	@ln -sf $(LIBRARY_SONAME) $@

.PHONY: install install-library
install:: install-library
install-library: $(LIBRARIES)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/countertop include/countertop/probe.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(BUILD)/libcountertop.a $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) $(DESTDIR)$(PREFIX)/lib/libcountertop.so
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/countertop/firmware src/probe/capture.c \
	    src/probe/cortex_m.c
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(LIBRARY_VERSION)|' src/probe/countertop.pc.in \
	    >$(DESTDIR)$(PREFIX)/lib/pkgconfig/countertop.pc
