$(BUILD)/obj/src/tui/theme.o: $(wildcard themes/*.ini)

install::
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/countertop/themes themes/*.ini
