"""Attention as exporters write it: heads folded into a batch, and reshapes between the ops."""

EACH = "affine_map<(b, h, q, k) -> (b, h, q, k)>"
PARALLEL = '["parallel", "parallel", "parallel", "parallel"]'

# Each makes %x from %s, or %w from %p.
BEFORE = {
    "mask": f"""%x = linalg.generic {{iterator_types = {PARALLEL},
        indexing_maps = [{EACH}, affine_map<(b, h, q, k) -> (q, k)>, {EACH}]}}
        ins(%s, %mask : SCORES, MASK) outs(%blank : SCORES) {{
      ^bb0(%score: TYPE, %bias: TYPE, %_: TYPE):
        %sum = arith.addf %score, %bias : TYPE
        linalg.yield %sum : TYPE
    }} -> SCORES""",
    "causal": f"""%x = linalg.generic {{iterator_types = {PARALLEL},
        indexing_maps = [{EACH}, {EACH}]}} ins(%s : SCORES) outs(%blank : SCORES) {{
      ^bb0(%score: TYPE, %_: TYPE):
        %head = linalg.index 1 : index
        %row = linalg.index 2 : index
        %column = linalg.index 3 : index
        %reach = arith.addi %row, %head : index
        %is_seen = arith.cmpi ule, %column, %reach : index
        %far = arith.constant -1.0e4 : TYPE
        %kept = arith.select %is_seen, %score, %far : TYPE
        linalg.yield %kept : TYPE
    }} -> SCORES""",
}
AFTER = {
    "guard": f"""%w = linalg.generic {{iterator_types = {PARALLEL},
        indexing_maps = [{EACH}, {EACH}]}} ins(%p : SCORES) outs(%blank : SCORES) {{
      ^bb0(%weight: TYPE, %_: TYPE):
        %is_nan = arith.cmpf une, %weight, %weight : TYPE
        %kept = arith.select %is_nan, %zero, %weight : TYPE
        linalg.yield %kept : TYPE
    }} -> SCORES""",
    "less the largest": """%rows = tensor.empty() : ROWS
    %low = linalg.fill ins(%zero : TYPE) outs(%rows : ROWS) -> ROWS
    %top = linalg.reduce {arith.maximumf} ins(%p : SCORES) outs(%low : ROWS) dimensions = [3]
    %spread = linalg.broadcast ins(%top : ROWS) outs(%blank : SCORES) dimensions = [3]
    %w = linalg.sub ins(%p, %spread : SCORES, SCORES) outs(%blank : SCORES) -> SCORES""",
}


def attention(queries, keys, before=None, after=None, *, width=8, element="f32", adds=False):
    """Two batches of three heads. With `adds`, the result starts from the queries."""
    shapes = {
        "QUERIES": (6, queries, width),
        "KEYS": (6, width, keys),
        "VALUES": (6, keys, width),
        "FOLDED": (6, queries, keys),
        "SCORES": (2, 3, queries, keys),
        "MASK": (queries, keys),
        "ROWS": (2, 3, queries),
    }
    text = f"""func.func @f(%q: QUERIES, %k: KEYS, %v: VALUES, %mask: MASK) -> QUERIES {{
    %zero = arith.constant 0.0 : TYPE
    %blank = tensor.empty() : SCORES
    %e = tensor.empty() : FOLDED
    %none = linalg.fill ins(%zero : TYPE) outs(%e : FOLDED) -> FOLDED
    %dots = linalg.batch_matmul ins(%q, %k : QUERIES, KEYS) outs(%none : FOLDED) -> FOLDED
    %s = tensor.expand_shape %dots [[0, 1], [2], [3]] output_shape {list(shapes["SCORES"])}
        : FOLDED into SCORES
    {BEFORE[before] if before else ""}
    %p = linalg.softmax dimension(3) ins({"%x" if before else "%s"} : SCORES)
        outs(%blank : SCORES) -> SCORES
    {AFTER[after] if after else ""}
    %folded = tensor.collapse_shape {"%w" if after else "%p"} [[0, 1], [2], [3]]
        : SCORES into FOLDED
    %start = linalg.fill ins(%zero : TYPE) outs(%q : QUERIES) -> QUERIES
    %y = linalg.batch_matmul ins(%folded, %v : FOLDED, VALUES)
        outs({"%q" if adds else "%start"} : QUERIES) -> QUERIES
    return %y : QUERIES
    }}"""
    for name, shape in shapes.items():
        text = text.replace(name, f"tensor<{'x'.join(map(str, shape))}xTYPE>")
    return text.replace("TYPE", element)
