"""Writes main.c and other.c with seeded random declarations, and prints the names to look up.
Usage: declarations.py SEED BUILD_COMMAND"""
import random
import sys

INTEGERS = {
    "signed char": (8, True), "unsigned char": (8, False), "short": (16, True),
    "unsigned short": (16, False), "int": (32, True), "unsigned": (32, False),
    "long long": (64, True), "unsigned long long": (64, False), "int32_t": (32, True),
    "uint64_t": (64, False),
}
rng = random.Random(int(sys.argv[1]))
# gdb loses the statics that link-time optimisation renames.
has_namesakes = "-flto" not in sys.argv[2]
definitions = []


def integer(bits, is_signed):
    low, high = (-(1 << bits - 1) + 1, (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
    return f"{rng.choice([low, high, rng.randint(low, high)])}{'LL' if is_signed else 'ULL'}"


def define(text):
    """Gives a type a name. NAME stands for it in the text."""
    name = f"t{len(definitions)}"
    definitions.append(text.replace("NAME", name))
    return name


def scalar():
    """A type's name, and a function that gives a value for it."""
    kind = rng.randrange(10)
    if kind < 5:
        name = rng.choice(list(INTEGERS))
        return rng.choice(["", "", "volatile "]) + name, lambda: integer(*INTEGERS[name])
    if kind == 5:
        return rng.choice(["float", "double", "long double"]), lambda: str(rng.randint(-9999, 9999) / 16)
    if kind == 6:
        return "_Bool", lambda: rng.choice("01")
    if kind == 7:
        return "_Atomic int", lambda: integer(32, True)
    if kind == 8:
        return "void *", lambda: rng.choice(["0", "&anchor"])
    values = rng.sample([-70000, -1, 0, 1, 127, 128, 200, 255, 65535, 1 << 30], 3)
    body = ", ".join(f"NAME_{i} = {value}" for i, value in enumerate(values))
    packed = rng.choice(["", "__attribute__((packed)) "])
    name = define(f"enum {packed}NAME {{ {body} }};")
    return f"enum {name}", lambda: f"{name}_{rng.randrange(3)}"


def record(depth):
    members, values = [], []
    for i in range(rng.randint(1, 6)):
        if rng.random() < 0.4:
            name = rng.choice(list(INTEGERS))
            # gdb cannot read a field that spans nine bytes.
            width = rng.randint(2, min(INTEGERS[name][0], 57))
            members.append(f"{name} m{i} : {width};")
            values.append(lambda width=width, name=name: integer(width, INTEGERS[name][1]))
        elif rng.random() < 0.15:
            members.append(f"union {{ int a{i}; unsigned char b{i}[4]; }};")
            values.append(lambda: f"{{ {integer(32, True)} }}")
        else:
            name, value = any_type(depth + 1)
            members.append(f"{name} m{i};")
            values.append(value)
    packed = rng.choice(["", "", "__attribute__((packed)) "])
    name = define(f"typedef struct {packed}NAME {{ {' '.join(members)} }} NAME;")
    return rng.choice([name, f"struct {name}"]), lambda: f"{{ {', '.join(v() for v in values)} }}"


def array(depth):
    name, value = any_type(depth + 1)
    rows, columns = rng.randint(1, 3), rng.randint(1, 3)

    def row():
        return f"{{ {', '.join(value() for _ in range(columns))} }}"

    if rng.random() < 0.5:
        return define(f"typedef {name} NAME[{columns}];"), row
    return (define(f"typedef {name} NAME[{rows}][{columns}];"),
            lambda: f"{{ {', '.join(row() for _ in range(rows))} }}")


def any_type(depth=0):
    kind = rng.random() + depth * 0.25
    return record(depth) if kind < 0.45 else array(depth) if kind < 0.65 else scalar()


KEPT = "__attribute__((used))"
sources = {"main.c": [], "other.c": []}
for n in range(48):
    (type_name, value), file = any_type(), rng.choice(list(sources))
    if n % 4 == 0:
        sources[file].append(f"{KEPT} {type_name} v{n} = {value()};")
        print(f"v{n}")
    elif n % 4 == 1:
        for file in sources if has_namesakes else [file]:
            sources[file].append(f"{KEPT} static {type_name} v{n} = {value()};")
            print(f"{file}:v{n}")
    elif n % 4 == 2:
        sources[file].append(f"{KEPT} __attribute__((noinline)) const volatile void *f{n}(void) "
                             f"{{ static {type_name} kept = {value()}; return &kept; }}")
        print(f"f{n}::kept")
    else:
        sources[file].append(f"static {type_name} end{n} = {value()};\n"
                             f"static struct link{n} {{ int pad; {type_name} *to; }} middle{n} = "
                             f"{{ 1, &end{n} }};\n{KEPT} struct link{n} *v{n} = &middle{n};")
        print(f"v{n}->to[0]")

sources["main.c"].append('int anchor;\nint main(void) { for (char line[80]; read(0, line, 80) > 0;) '
                         'write(1, "ok\\n", 3); }')
for file, lines in sources.items():
    with open(file, "w") as out:
        print("#include <stdint.h>\n#include <unistd.h>\nextern int anchor;", *definitions, *lines,
              sep="\n", file=out)
