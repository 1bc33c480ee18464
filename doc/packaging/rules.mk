# Installing and packaging. Any rules.mk may add files to `install::`; the rest follows from that.
VERSION := $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' src/cli/main.c)
ROOT     = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall dist deb

$(BUILD)/countertop.1: doc/packaging/manual $(BUILD)/countertop
	doc/packaging/manual $(BUILD)/countertop >$@.draft
	@mv $@.draft $@

install:: $(BUILD)/countertop $(BUILD)/countertop.1
	install -D -t $(ROOT)/bin $(BUILD)/countertop
	install -D -m 644 -t $(ROOT)/include/countertop include/countertop/source.h
	install -D -m 644 -t $(ROOT)/share/man/man1 $(BUILD)/countertop.1
	install -D -m 644 -t $(ROOT)/share/doc/countertop $(wildcard README.md doc/*.md doc/*.c doc/*.py)
	install -D -m 644 doc/packaging/completion.bash $(ROOT)/share/bash-completion/completions/countertop
	install -D -m 644 doc/packaging/completion.zsh $(ROOT)/share/zsh/$(ZSH_FOLDER)/_countertop
	sed 's|@PREFIX@|$(PREFIX)|' doc/countertop.service | \
	    install -D -m 644 /dev/stdin $(ROOT)/lib/systemd/system/countertop.service

# Debian's zsh looks in the first under /usr, and in the second under /usr/local.
ZSH_FOLDER ?= $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

# A trial installation says which files are ours.
uninstall:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	$(MAKE) -s install DESTDIR="$$stage"; \
	find "$$stage" ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0 rm -fv --; \
	find "$$stage$(PREFIX)" -depth -type d -regex "$$stage$(PREFIX)/.*countertop.*" \
	    -printf '$(ROOT)/%P\0' | xargs -0 rmdir 2>/dev/null || true

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=countertop-$(VERSION)/ -o $(BUILD)/countertop-$(VERSION).tar.gz HEAD

deb:
	@.ci/packages build deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s $(JOBS) install PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/countertop
	doc/packaging/deb $(BUILD)/deb $(VERSION)
