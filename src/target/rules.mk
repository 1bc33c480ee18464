# Zydis is opened on demand, by a name that changes with its minor version.
ZYDIS_SONAME = $(shell objdump -p "$$($(CC) -print-file-name=libZydis.so)" | sed -n 's/ *SONAME *//p')
$(BUILD)/obj/src/target/instruction_x86.o $(BUILD)/tidy/src/target/instruction_x86.c.ok: \
    DIALECT += -DZYDIS_SONAME='"$(ZYDIS_SONAME)"'
