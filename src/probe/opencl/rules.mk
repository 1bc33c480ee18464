# The OpenCL layer. It is loaded into programs that have no sanitizer, so it never has one.
OPENCL_LAYER := $(BUILD)/libcountertop-opencl.so
PRODUCTS     += $(OPENCL_LAYER)
UNSANITIZED   = $(CC) $(DIALECT) $(CPPFLAGS) $(WARNINGS) $(WERROR) \
                $(filter-out -fsanitize=%,$(CFLAGS)) $(LDFLAGS) -pthread

# The driver may call back into it until the process ends, so it is never unloaded.
$(OPENCL_LAYER): $(wildcard src/probe/opencl/*.[ch])
	@mkdir -p $(@D)
	$(UNSANITIZED) -shared -fPIC -fvisibility=hidden -Wl,-z,nodelete $(filter %.c,$^) -o $@

.PHONY: install
install:: $(OPENCL_LAYER)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/libexec/countertop $<
