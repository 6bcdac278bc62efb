"""Runs the code that was made for one CPU on another.

The LLVM IR stays what it was, with its vector widths, masks and shuffles, and LLVM splits what the
other CPU has no registers for. Only the instructions that it names are spelt out.
"""

import re

from tilewright.backends.cpu.amx_emulation import without_tiles
from tilewright.backends.cpu.object_code import ObjectCode
from tilewright.backends.llvm import codegen
from tilewright.targets import Target

OWN_INTRINSIC = re.compile(r'@"llvm\.(?=x86\.|aarch64\.)')
DECLARATION = re.compile(r'^declare (<[^>]*>) @"emulated\.([^"]*)"\((.*)\)$', re.MULTILINE)
VECTOR = re.compile(r"<(\d+) x (\w+)>")
# It only orders instructions, and asks for registers of the target's width.
EMPTY_ASSEMBLY = re.compile(r'^ *call void asm sideeffect "",.*$', re.MULTILINE)
# It returns its operand, and only hides where that came from.
HIDING_ASSEMBLY = re.compile(r'call (<[^>]*>) asm +"", "=w,0" *\((.*)\)$', re.MULTILINE)
# How each dot product extends its two factors.
DOT_PRODUCTS = {
    "vpdpbusd": ("zext", "sext"),
    "pmadd": ("sext", "sext"),
    "pmaddw": ("sext", "sext"),
    "udot": ("zext", "zext"),
    "usdot": ("zext", "sext"),
    "sudot": ("sext", "zext"),
    "sdot": ("sext", "sext"),
}


def emulated(code: ObjectCode, runner: Target) -> ObjectCode:
    source = retargeted(code.llvm_source, code.target, runner)
    changes = {"object_file": codegen.object_file(source, runner), "llvm_source": source}
    return code.model_copy(update={"target": runner, **changes})


def retargeted(source: str, target: Target, runner: Target) -> str:
    for old, new in zip(codegen.attributes(target), codegen.attributes(runner), strict=True):
        source = source.replace(old, new)
    attributes = " ".join(codegen.attributes(runner))
    source = HIDING_ASSEMBLY.sub(r"bitcast \2 to \1", without_tiles(source, attributes))
    source = OWN_INTRINSIC.sub('@"emulated.', EMPTY_ASSEMBLY.sub("", source))

    def definition(found: re.Match[str]) -> str:
        result, name, parameters = found.groups()
        family = name.split(".")[2]
        special = {"mask": _scale, "dpbf16ps": _bf16_dot}.get(family)
        lines = special(result) if special else _dot(family, VECTOR.findall(parameters))
        head = f'define internal {result} @"emulated.{name}"({parameters}) {attributes}'
        return "\n".join([f"{head} {{", *lines, "}"])

    return DECLARATION.sub(definition, source)


def _dot(family: str, parameters: list[tuple[str, str]]) -> list[str]:
    """Each lane is the sum of some neighbouring products, and of the first of three operands."""
    count, narrow = int(parameters[-1][0]), parameters[-1][1]
    group = 32 // int(narrow[1:])
    wide, result = f"<{count} x i32>", f"<{count // group} x i32>"
    lines = [
        f"%factor{n} = {extension} <{count} x {narrow}> %.{len(parameters) - 1 + n} to {wide}"
        for n, extension in enumerate(DOT_PRODUCTS[family])
    ]
    lines.append(f"%products = mul {wide} %factor0, %factor1")
    total = "%.1" if len(parameters) == 3 else "zeroinitializer"
    for n in range(group):
        lanes = ", ".join(f"i32 {lane}" for lane in range(n, count, group))
        lines.append(
            f"%part{n} = shufflevector {wide} %products, {wide} poison, {result} <{lanes}>"
        )
        lines.append(f"%sum{n} = add {result} {total}, %part{n}")
        total = f"%sum{n}"
    return [*lines, f"ret {result} {total}"]


def _bf16_dot(sums: str) -> list[str]:
    """The odd factors of each lane, and then the even ones. Denormals are kept."""
    words = VECTOR.sub(r"<\1 x i32>", sums)
    halves = VECTOR.sub(lambda found: f"<{2 * int(found[1])} x bfloat>", sums)
    lines = [f"%words{n} = bitcast {halves} %.{n} to {words}" for n in (2, 3)]
    total = "%.1"
    for part, how, amount in (("odd", "and", -(1 << 16)), ("even", "shl", 16)):
        for n in (2, 3):
            lines.append(f"%{part}_bits{n} = {how} {words} %words{n}, splat (i32 {amount})")
            lines.append(f"%{part}{n} = bitcast {words} %{part}_bits{n} to {sums}")
        lines.append(f"%{part}_product = fmul {sums} %{part}2, %{part}3")
        lines.append(f"%{part}_sum = fadd {sums} {total}, %{part}_product")
        total = f"%{part}_sum"
    return [*lines, f"ret {sums} {total}"]


def _scale(vector: str) -> list[str]:
    """`vscalef` of whole exponents, with every lane on."""
    powers, flags = (VECTOR.sub(rf"<\1 x {lane}>", vector) for lane in ("i32", "i1"))
    return [
        f"%powers = call {powers} @llvm.fptosi.sat({vector} %.2)",
        f"%scaled = call {vector} @llvm.ldexp({vector} %.1, {powers} %powers)",
        f"%unknown = fcmp uno {vector} %.2, %.2",
        f"%result = select {flags} %unknown, {vector} %.2, {vector} %scaled",
        f"ret {vector} %result",
    ]
