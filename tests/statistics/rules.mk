STEPPED  := $(BUILD)/fixtures/stepped
FIXTURES += $(STEPPED)

# Without CFLAGS, so that it starts at once and a crash is not caught by a sanitizer.
$(STEPPED): tests/statistics/stepped.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) -O0 -g $< -o $@
