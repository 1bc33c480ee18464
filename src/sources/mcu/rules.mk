$(call objects,src/sources/mcu/chips.c): src/sources/mcu/chips.ini
