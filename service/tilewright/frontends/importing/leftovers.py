from iree.compiler import ir


def expand(module: ir.Module) -> None:
    pass
