"""Functions of several ops on f32 memrefs, written in a few words."""

import re

from tests.support.transforming import generic


def function(arguments, *lines, temporaries=""):
    """`arguments` and `temporaries` are like `a:4x8 b:8`. In the lines, `a` is `%a : its type`."""
    given, local = (
        dict(word.split(":") for word in text.split()) for text in (arguments, temporaries)
    )
    types = {name: f"memref<{shape}xf32>" for name, shape in (given | local).items()}

    def typed(found):
        names = found[2].split(", ")
        values = ", ".join(f"%{name}" for name in names)
        return f"{found[1]}({values} : {', '.join(types.get(name, 'f32') for name in names)})"

    text = "\n  ".join(
        [
            "%zero = arith.constant 0.0 : f32",
            *(f"%{name} = memref.alloc() : {types[name]}" for name in local),
            *(re.sub(r"\b(ins|outs)\(([\w, ]+)\)", typed, line) for line in lines),
            *(f"memref.dealloc %{name} : {types[name]}" for name in local),
        ]
    )
    parameters = ", ".join(f"%{name}: {types[name]}" for name in given)
    return f"func.func @f({parameters}) {{\n  {text}\n  return\n}}"


def op(name, inputs, output, keys=""):
    return f"linalg.{name} {keys} ins({inputs}) outs({output})"


def fill(output):
    return op("fill", "zero", output)


def reduction(shapes, update, maps=("i, j", "i"), **keys):
    """A generic that reduces along j. `update` is an op on the element %a and the total %b."""
    scalar = shapes[1].rpartition("x")[2]
    body = f"%r = {update} : {scalar}\n linalg.yield %r : {scalar}"
    return generic(shapes, maps, body, **{"reduced": "j", **keys})


def indexed(shapes, maps, *, loops="i, j", **keys):
    """An i64 generic that adds its input, times a number made of all its indices, to its output."""
    lines = ["%n0 = arith.constant 1 : index", "%base = arith.constant 31 : index"]
    count = len(loops.split(", "))
    for loop in range(count):
        lines.append(f"%i{loop} = linalg.index {loop} : index")
        lines.append(f"%m{loop} = arith.muli %n{loop}, %base : index")
        lines.append(f"%n{loop + 1} = arith.addi %m{loop}, %i{loop} : index")
    lines += [
        f"%number = arith.index_cast %n{count} : index to i64",
        "%term = arith.muli %a, %number : i64",
        "%sum = arith.addi %b, %term : i64",
        "linalg.yield %sum : i64",
    ]
    return generic(shapes, maps, "\n    ".join(lines), loops=loops, **keys)
