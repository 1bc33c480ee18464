# The demangler. elfutils itself is opened on demand.
LDLIBS += -liberty
