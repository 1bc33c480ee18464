$(call objects,src/sources/perf/sets.c): src/sources/perf/sets.ini
