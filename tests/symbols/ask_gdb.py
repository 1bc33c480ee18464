"""Run by gdb. For each name in the file "names", writes a line to "answers" for every number in it:
the expression, its address (0 for a bit-field), bits, kind, value and label."""
import re

import gdb


def numbers(name, value, bit_width=0):
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in kind.fields():
            inner = f"{name}.{field.name}" if field.name else name
            yield from numbers(inner, value[field], field.bitsize)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for i in range(kind.range()[1] + 1):
            yield from numbers(f"{name}[{i}]", value[i])
    else:
        is_real = kind.code == gdb.TYPE_CODE_FLT
        is_signed = kind.code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_BOOL) and kind.is_signed
        is_labelled = kind.code in (gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL)
        label = str(value) if is_labelled and str(value).isidentifier() else "-"
        yield (name, 0 if bit_width else int(value.address), bit_width or 8 * kind.sizeof,
               "real" if is_real else "signed" if is_signed else "unsigned",
               f"{float(value):.17g}" if is_real else int(value), label)


def look_up(expression):
    file, name = re.fullmatch(r"(?:(\w+\.c):)?(.*)", expression).groups()
    if not file:
        return gdb.parse_and_eval(name)
    return next(symbol.value() for symbol in gdb.lookup_static_symbols(name)
                if symbol.symtab.filename in (file, "<artificial>") and symbol.value().address)


with open("answers", "w") as answers:
    for line in open("names"):
        ours = line.strip()
        for number in numbers(ours, look_up(ours)):
            print(*number, file=answers)
