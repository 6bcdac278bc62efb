"""The ops that a program may use."""

import functools
import importlib

DIALECTS = ("affine", "arith", "cf", "func", "linalg", "math", "memref", "scf", "tensor", "vector")
# Their ops are rewritten on reading.
REWRITTEN_DIALECTS = ("chlo", "complex", "stablehlo", "tosa", "vhlo")
# What steps and bufferization put into the returned IR, which has to be readable again.
OTHER_OPS = frozenset(
    {
        "bufferization.alloc_tensor",
        "bufferization.materialize_in_destination",
        "bufferization.to_buffer",
        "bufferization.to_tensor",
        "builtin.module",
        "llvm.intr.matrix.multiply",
        "llvm.intr.matrix.transpose",
        "ub.poison",
    }
)


@functools.cache
def dialect_ops(dialect: str) -> frozenset[str]:
    """The names of all ops of one of `DIALECTS`."""
    generated = importlib.import_module(f"iree.compiler.dialects._{dialect}_ops_gen")
    classes = vars(generated).values()
    return frozenset(op.OPERATION_NAME for op in classes if hasattr(op, "OPERATION_NAME"))


def load_dialects() -> None:
    """The bindings would otherwise import each dialect's module at the first use of its ops."""
    for dialect in DIALECTS:
        importlib.import_module(f"iree.compiler.dialects.{dialect}")


@functools.cache
def known_ops() -> frozenset[str]:
    return OTHER_OPS.union(*map(dialect_ops, DIALECTS))


def lowering_hint(name: str) -> str:
    """For an op or type of another dialect."""
    if name.lstrip("!").startswith("torch."):
        return "export the model with torch-mlir's output type `linalg-on-tensors`"
    return f"lower it to the dialects {', '.join(DIALECTS)}"
