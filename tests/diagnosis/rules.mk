FAULTY   := $(BUILD)/fixtures/faulty
FIXTURES += $(FAULTY) $(FAULTY)-O0
guest-programs: $(FAULTY)

# Without CFLAGS, since a sanitizer would catch the faults first.
$(FAULTY) $(FAULTY)-O0: tests/diagnosis/faulty.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(WERROR) $(if $(findstring -O0,$(@F)),-O0,-O2) -g -pthread $< -o $@
