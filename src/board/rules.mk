# make board CROSS=arm-linux-gnueabihf-    a static recorder with no screen, in build/TRIPLET/
# Its libraries are Debian's for that architecture, unless SYSROOT names others.
# A long double is a double there, which -Wconversion would report at each use.
CROSS   ?= arm-linux-gnueabihf-
TRIPLET := $(notdir $(CROSS:-=))
BOARD   := $(BUILD)/$(TRIPLET)
SYSROOT ?= $(abspath $(BOARD))/sysroot

.PHONY: board
board:
	@$(if $(filter file,$(origin SYSROOT)),.ci/sysroots.py \
	    "$$(dpkg-architecture -t$(TRIPLET) -qDEB_HOST_ARCH 2>/dev/null)" $(BOARD))
	@compiler=$$(.ci/cross-compiler $(CROSS) $(SYSROOT)) && \
	$(MAKE) -s $(JOBS) $(BOARD)/countertop-static BUILD=$(BOARD) LAYERS='$(filter-out tui,$(LAYERS))' \
	    CC="$$compiler" AR=$(CROSS)ar CPPFLAGS=-D_TIME_BITS=64 \
	    CFLAGS='-Os -ffunction-sections -fdata-sections -Wno-conversion' \
	    MODULES='$(filter-out ncursesw,$(MODULES))' \
	    PKG_CONFIG='PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig $(PKG_CONFIG)'
	@cp $(BOARD)/countertop-static $(BOARD)/countertop
	@echo $(BOARD)/countertop

$(BUILD)/countertop-static: $(call objects,$(filter-out src/cli/live.c,$(CLI_SOURCES)) \
                                           src/board/screenless.c src/tui/keys.c) $(BUILD)/core.a
	$(LINK) -static -s -Wl,--gc-sections,--wrap=dlopen,--wrap=dlerror $^ $(LDLIBS) -o $@
