"""Late vector lowering: what a strategy's `lowering` asks for, once, after its steps."""

from collections.abc import Callable, Container

from iree.compiler import ir

from tilewright.errors import LimitError, Refusal
from tilewright.ir.context import run_passes
from tilewright.ir.edit import walk
from tilewright.ir.tags import describe
from tilewright.ir.traits import TRANSFERS
from tilewright.schedule.vector_lowering.contractions import lower_contraction
from tilewright.schedule.vector_lowering.rows import lower_to_rows
from tilewright.schedule.vector_lowering.splitting import split_transfer
from tilewright.settings import limits
from tilewright.strategy.model import Lowering

# Changes one op, or refuses. Returns about how many ops it made; 0 if there was nothing to do.
Rewrite = Callable[[ir.Operation], int]


def lower_vectors(module: ir.Module, lowering: Lowering) -> tuple[int, list[str]]:
    """Returns how many ops were rewritten, and remarks on what was left as it is."""
    form, way, unrolled = lowering.contraction, lowering.transfer_split, lowering.unroll_transfers
    stages: dict[str, tuple[Container[str], Rewrite, str]] = {}
    if form is not None:
        stages["contraction"] = (
            ("vector.contract",),
            lambda op: lower_contraction(op, form),
            "there is no vector.contract",
        )
    if way not in (None, "none"):
        stages["transfer_split"] = (
            TRANSFERS,
            lambda op: split_transfer(op, by_linalg=way == "linalg_copy"),
            "no transfer can cross an edge",
        )
    if unrolled is not None:
        stages["unroll_transfers"] = (
            TRANSFERS,
            lambda op: lower_to_rows(op, unrolled=unrolled),
            "no transfer has more than one dimension",
        )
    total, remarks = 0, []
    for key, (names, rewrite, reason_if_idle) in stages.items():
        count, left = _rewrite_all(module, names, rewrite, lowering, key)
        remarks += left if count or left else [f"`{key}` changes nothing: {reason_if_idle}"]
        total += count
        if count:
            run_passes(module.operation, "canonicalize,cse")
    return total, list(dict.fromkeys(remarks))


def _rewrite_all(
    module: ir.Module, names: Container[str], rewrite: Rewrite, lowering: Lowering, key: str
) -> tuple[int, list[str]]:
    ops = walk(module.operation)
    count, op_count, left = 0, len(ops), []
    for op in [op for op in ops if op.name in names]:
        try:
            if op.parent is not None and op.parent.name == "vector.mask":
                raise Refusal("it stands under a vector.mask", "give it a mask operand")
            made = rewrite(op)
            count, op_count = count + bool(made), op_count + made
        except Refusal as refusal:
            left.append(f"`{key}` leaves {describe(op)} as it is: {refusal.reason}; {refusal.hint}")
        if op_count > limits().max_ops:
            message = f"`{key}` makes more ops than {limits().describe('max_ops')}"
            hint = "vectorize smaller tiles, or leave it out"
            raise LimitError.at("strategy", f"{message}\n{hint}", *lowering.position(key))
    return count, left
