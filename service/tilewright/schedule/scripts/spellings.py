"""Rewrites the forms that a script may have, but that the pinned MLIR does not read."""

import re

from tilewright.frontends.text.scanner import WORD_START
from tilewright.frontends.text.source import Source

ANY = "!transform.any_op"
OP_HANDLE = re.compile(r'!transform\.(?:any_op|op<"([\w.]+)">)')
# The wheel has these patterns of MLIR's only under a name of its own.
LAYOUT_PROPAGATION = "transform.apply_patterns.iree.bubble_pack_unpack"
OP = rf"{WORD_START}(?:transform\.)?"
VALUE = r"%[\w$.#-]+"
# The op and its operand, before a list of sizes that had no keyword until MLIR 19.
TILE = rf"{OP}structured\.tile(?:_using_for)?\s+({VALUE})\s*(?=\[)"
FUSE = rf"({OP}structured\.fuse\s+{VALUE})\s*"
SIZES, ORDER = (rf"\s*tile_{key}\s*=\s*(\[[^\]]*\])\s*" for key in ("sizes", "interchange"))
OLD_VECTOR_OPS = (
    r"lower_(?:contraction|multi_reduction|transfer|transpose|shape_cast|masks|masked_transfers)"
    r"|transfer_permutation_patterns|split_transfer_full_partial|transfer_to_scf"
)
VECTORIZE_WORDS = "vectorize_nd_extract|vectorize_padding|create_named_contraction"
# The wheel lacks these. They pick one CPU's instructions, which the back end does for its target.
BACK_END_PATTERN = re.compile(
    rf"{OP}apply_patterns\.((?:x86|x86vector|arm_neon|arm_sve)\.\w+"
    r"|vector\.flatten_vector_transfer_ops)"
)
# A pattern and what stands for it. Strings are hidden meanwhile.
REWRITES = [
    (r"!pdl\.operation\b", ANY),
    (TILE, r"transform.structured.tile_using_for \1 tile_sizes "),
    # Until MLIR 22, the lists of a `fuse` had no keyword, or were attributes.
    (rf"{FUSE}(?=\[)", r"\1 tile_sizes "),
    (rf"{FUSE}\{{{SIZES}\}}", r"\1 tile_sizes \2"),
    (rf"{FUSE}\{{{SIZES},{ORDER}\}}", r"\1 tile_sizes \2 interchange \3"),
    (rf"{FUSE}\{{{ORDER},{SIZES}\}}", r"\1 tile_sizes \3 interchange \2"),
    (rf"{OP}structured\.masked_vectorize\b", "transform.structured.vectorize"),
    (
        rf"{OP}get_closest_isolated_parent\s+({VALUE})",
        r"transform.get_parent_op \1 {isolated_from_above, deduplicate}",
    ),
    (
        rf"{OP}structured\.vectorize\s+({VALUE})[ \t]*(?=\n\s*[%a-z}}])(?!\s*vector_sizes)",
        rf"transform.structured.vectorize_children_and_apply_patterns \1 : ({ANY}) -> {ANY}",
    ),
    (
        rf"{OP}vector\.(?:apply_)?({OLD_VECTOR_OPS})\s+({VALUE})([^:]*):\s*\([^)]*\)\s*->\s*[!\w.]+",
        rf"transform.cast \2 : {ANY} to {ANY} transform.apply_patterns to \2 "
        rf"{{ transform.apply_patterns.vector.\1\3 }} : {ANY}",
    ),
    # Since LLVM 23, an op's own attributes stand in angle brackets, or as bare words.
    (rf"({VALUE})(\s+)<(\w+(?:[\s,=][^<>]*)?)>(?=\s*:)", r"\1\2{\3}"),
    (
        rf"({OP}structured\.vectorize\w*\s+{VALUE}(?:\s+vector_sizes\s*\[[^:{{]*\])?)"
        rf"\s+({VECTORIZE_WORDS})(?=\s*:)",
        r"\1 {\2}",
    ),
    (rf"{BACK_END_PATTERN.pattern}(?:\s+\w+\s*=\s*\d+)?", ""),
    (rf"{OP}apply_patterns\.linalg\.data_layout_propagation\b", LAYOUT_PROPAGATION),
    # The wheel lacks MLIR's debugging ops.
    (
        rf'{OP}debug\.emit_remark_at\s+({VALUE})\s*,\s*("\d+")(?=\s*:\s*!transform\.(any_)?op\b)',
        r"transform.iree.emit_remark \2 at \1",
    ),
    (
        rf"{OP}debug\.emit_(?:param_as_remark|remark_at)\s+{VALUE}[^:]*:[^\n}}]*",
        "transform.print",
    ),
]


def respell(source: Source) -> None:
    for pattern, template in REWRITES:
        _rewrite(source, re.compile(pattern), template)


def _rewrite(source: Source, pattern: re.Pattern[str], template: str) -> None:
    source.substitute(pattern, lambda found: found.expand(template))
