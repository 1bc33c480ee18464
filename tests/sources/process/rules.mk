FIXTURES += $(BUILD)/fixtures/consumer

# Without CFLAGS, since a sanitizer would add to its memory and CPU time.
$(BUILD)/fixtures/consumer: tests/sources/process/fixtures/consumer.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) -O1 -pthread $< -o $@
