"""What follows the steps in a script: their clean-ups, `bufferize`, and the late lowering."""

from tilewright.schedule.conversion.to_script.text import OP, ROOT, ScriptText
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.strategy import Lowering

CONTRACTIONS = {"outerproduct": "outerproduct", "dot": "dot", "matmul": "llvmintr"}
SPLITS = {"vector_transfers": "vector-transfer", "linalg_copy": "linalg-copy"}
# What each op becomes, in the order of the results.
PACKINGS = {
    "pack": ("tensor.pad", "tensor.expand_shape", "linalg.transpose"),
    "unpack": ("tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"),
}


def finish(writer: Writer, lowering: Lowering | None) -> None:
    text = writer.text
    for _, step, write in sorted(writer.postponed, key=lambda item: -item[0]):
        text.source = step
        write()
    text.source = None
    if "pack" in writer.written:
        _lower_packings(text)
    functions = text.match(["func.func"], "functions")
    has_vectors = "vectorize" in writer.written
    if has_vectors:  # First, since canonicalization takes a product with one term apart.
        text.patterns(
            functions, "vector.reduction_to_contract", "vector.transfer_permutation_patterns"
        )
    text.patterns(functions, "canonicalization")
    text.add(f"transform.apply_cse to {functions} : {OP}")
    if has_vectors:
        functions = _hoist(text, functions, writer.may_fold_views)
    if "bufferize" in writer.written or (lowering and lowering.transfer_split in SPLITS):
        text.root_is = "consumed"
        text.remark("under `mlir-opt`, bufferization makes memrefs of a function's tensors")
        how = f"layout{{IdentityLayoutMap}} {ROOT} {{bufferize_function_boundaries = true}}"
        [module] = text.call(f"bufferization.one_shot_bufferize {how}", "module")
        functions = text.match(["func.func"], "functions", module)
    if lowering:
        text.source = lowering
        _lower_vectors(text, functions, lowering)


def _lower_packings(text: ScriptText) -> None:
    """MLIR 22 bufferizes neither op."""
    for kind, parts in PACKINGS.items():
        every, one, made = map(text.fresh, (f"{kind}s", kind, "parts"))
        type_ = f'!transform.op<"linalg.{kind}">'
        types = ", ".join(f'!transform.op<"{part}">' for part in parts)
        text.add(
            f'{every} = transform.structured.match ops{{["linalg.{kind}"]}} in {ROOT} '
            f": ({OP}) -> {type_}",
            f"transform.foreach {every} : {type_} {{",
            f"^bb0({one}: {type_}):",
            f"  {made}:{len(parts)} = transform.structured.lower_{kind} {one} "
            f": ({type_}) -> ({types})",
            "}",
        )


def _hoist(text: ScriptText, functions: str, folds_views: bool) -> str:
    """Keeps the accumulators in registers: one op does so on tensors, and one on memrefs."""
    text.patterns(functions, "vector.lower_masked_transfers")
    if folds_views:
        text.patterns(functions, "memref.fold_memref_alias_ops", "canonicalization")
        text.add(f"transform.apply_cse to {functions} : {OP}")
    loops = text.match(["scf.for"], "loops", functions)
    text.add(
        f"transform.apply_licm to {loops} : {OP}",
        f"transform.loop.hoist_loop_invariant_subsets {loops} : {OP}",
    )
    return text.call(f"structured.hoist_redundant_vector_transfers {functions}", "functions")[0]


def _lower_vectors(text: ScriptText, functions: str, lowering: Lowering) -> None:
    if lowering.contraction:
        way = CONTRACTIONS[lowering.contraction]
        text.patterns(functions, f'vector.lower_contraction lowering_strategy = "{way}"')
    if way := SPLITS.get(lowering.transfer_split or "", ""):
        pattern = f'vector.split_transfer_full_partial split_transfer_strategy = "{way}"'
        text.patterns(functions, pattern)
    if lowering.unroll_transfers is not None:
        unrolls = str(lowering.unroll_transfers).lower()
        text.patterns(functions, f"vector.transfer_to_scf full_unroll = {unrolls}")
