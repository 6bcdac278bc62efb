"""Transform scripts for tests. A script's first op stands on its line 4."""

OP = "!op"
MATMUL = '%matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op'
FUNCTION = '%f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op'


def script(*ops, others="", root="readonly"):
    lines = "".join(f"    {op}\n" for op in ops)
    return f"""!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !op {{transform.{root}}}) {{
{lines}    transform.yield
  }}
{others}
}}
"""


def match(result, name):
    return f'{result} = transform.structured.match ops{{["{name}"]}} in %root : (!op) -> !op'


def types(count):
    return f"(!op) -> ({', '.join([OP] * count)})"


def tile(result, handle, sizes):
    """The loops are `%RESULT_loops`."""
    count = sum(map(bool, sizes))
    return (
        f"{result}, {result}_loops:{count} = transform.structured.tile_using_for {handle} "
        f"tile_sizes {list(sizes)} : {types(count + 1)}"
    )
