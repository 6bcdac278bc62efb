"""AMX's instructions in plain LLVM IR. The registers lie on the stack of the function."""

import re

DECLARATION = re.compile(r'^declare void @"llvm\.x86\.(ldtilecfg|tile\w+|tdp\w+)".*$', re.MULTILINE)
CALL = re.compile(r'call void @"llvm\.x86\.(ldtilecfg|tile\w+|tdp\w+)"\((.*)\)')
PERMISSION = re.compile(r'call i64 asm sideeffect "syscall".*$', re.MULTILINE)
# The configuration as `ldtilecfg` reads it, and then the eight registers.
STATE = "{ [16 x i8], [16 x i16], [16 x i8], [8 x [16 x [16 x i32]]] }"
STATE_BYTES = 64 + 8 * 1024
# For each product, the one that does the same for a single row, and its types.
ROW_PRODUCTS = {
    "tdpbssd": ("sdot", "<16 x i32>", "<64 x i8>"),
    "tdpbsud": ("sudot", "<16 x i32>", "<64 x i8>"),
    "tdpbusd": ("usdot", "<16 x i32>", "<64 x i8>"),
    "tdpbuud": ("udot", "<16 x i32>", "<64 x i8>"),
    "tdpbf16ps": ("dpbf16ps", "<16 x float>", "<32 x bfloat>"),
}


def without_tiles(source: str, attributes: str) -> str:
    """What is left of them are dot products of vectors. `attributes` are for new functions."""
    source = PERMISSION.sub("add i64 0, 0", CALL.sub(_call, source))
    source = DECLARATION.sub(lambda found: _definition(found[1]), source)
    return f"{source}\nattributes #0 = {{ {attributes} }}\n"


def _call(found: re.Match[str]) -> str:
    name, arguments = found.groups()
    made = f"%tiles = alloca {STATE}\n" if name == "ldtilecfg" else ""
    return f"{made}call void @amx.{name}({', '.join(filter(None, ['ptr %tiles', arguments]))})"


def _definition(name: str) -> str:
    if name in ROW_PRODUCTS:
        return _product(name, *ROW_PRODUCTS[name])
    if name == "tilerelease":
        return _function(name, "", "")
    if name == "ldtilecfg":
        clear = f"call void @llvm.memset(ptr %tiles, i8 0, i64 {STATE_BYTES}, i1 false)"
        copy = "call void @llvm.memcpy(ptr %tiles, ptr %shapes, i64 64, i1 false)"
        return _function(name, ", ptr %shapes", f"{clear}\n{copy}")
    ends = "ptr %row, ptr %memory" if name == "tileloadd64" else "ptr %memory, ptr %row"
    one_row = f"""
        %offset = mul i64 %r, %stride
        %memory = getelementptr i8, ptr %base, i64 %offset
        %row = {_place(3, "i8 %t", "i64 %r")}
        call void @llvm.memcpy({ends}, i64 %t.bytes, i1 false)"""
    body = _shape("t") + _loop("r", "%t.rows", one_row)
    return _function(name, ", i8 %t, ptr %base, i64 %stride", body)


def _product(name: str, row_product: str, sums: str, factors: str) -> str:
    callee = f'@"llvm.x86.amx.{row_product}"'
    one_word = f"""
        %at.a = {_place(3, "i8 %a", "i64 %m", "i64 %k")}
        %at.b = {_place(3, "i8 %b", "i64 %k")}
        %at.c = {_place(3, "i8 %c", "i64 %m")}
        %word = load <1 x i32>, ptr %at.a
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <16 x i32> zeroinitializer
        %left = bitcast <16 x i32> %words to {factors}
        %right = load {factors}, ptr %at.b, align 4
        %old = load {sums}, ptr %at.c, align 4
        %new = call {sums} {callee}({sums} %old, {factors} %left, {factors} %right)
        store {sums} %new, ptr %at.c, align 4"""
    body = _shape("b") + _shape("c") + _loop("m", "%c.rows", _loop("k", "%b.rows", one_word))
    declaration = f"declare {sums} {callee}({sums} %.1, {factors} %.2, {factors} %.3)"
    return f"{declaration}\n{_function(name, ', i8 %c, i8 %a, i8 %b', body)}"


def _function(name: str, parameters: str, body: str) -> str:
    return f"define internal void @amx.{name}(ptr %tiles{parameters}) #0 {{\n{body}\nret void\n}}"


def _place(field: int, *indices: str) -> str:
    return f"getelementptr {STATE}, ptr %tiles, i32 0, i32 {field}, {', '.join(indices)}"


def _shape(register: str) -> str:
    """Defines `%REGISTER.bytes` and `%REGISTER.rows`."""
    return "".join(
        f"""
        %{register}.{part}.at = {_place(field, f"i8 %{register}")}
        %{register}.{part}.short = load {type_}, ptr %{register}.{part}.at
        %{register}.{part} = zext {type_} %{register}.{part}.short to i64"""
        for part, field, type_ in (("bytes", 1, "i16"), ("rows", 2, "i8"))
    )


def _loop(index: str, count: str, body: str) -> str:
    """A configured register has at least one row."""
    return f"""
        br label %{index}.before
        {index}.before:
        br label %{index}.body
        {index}.body:
        %{index} = phi i64 [0, %{index}.before], [%{index}.next, %{index}.end]
        {body}
        br label %{index}.end
        {index}.end:
        %{index}.next = add i64 %{index}, 1
        %{index}.more = icmp ult i64 %{index}.next, {count}
        br i1 %{index}.more, label %{index}.body, label %{index}.after
        {index}.after:"""
