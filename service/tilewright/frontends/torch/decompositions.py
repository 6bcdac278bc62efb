"""The ops that PyTorch rewrites before the passes see them.

All of its default rules together lead to ops that the passes lack, so these are chosen.
"""

import functools
import re
from collections.abc import Set
from typing import Any

import torch
from torch._decomp import decomposition_table, get_decompositions
from torch.export import ExportedProgram

from tilewright.frontends.torch.rules import RULES, Rule
from tilewright.frontends.torch.rules.halves import AVERAGING, in_single_precision
from tilewright.frontends.torch.rules.windows import PLACES_OF_MAXIMA

aten = torch.ops.aten
CHOSEN = (
    aten._native_batch_norm_legit,
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten.binary_cross_entropy_with_logits,
    aten.lift_fresh_copy,
    aten.logaddexp2,
    aten.mse_loss,
    aten.native_batch_norm,
    aten.split,
    aten.unbind,
)


def table(program: ExportedProgram, failed: Set[str]) -> dict[Any, Rule]:
    """The ops that have `failed` in the passes get PyTorch's rule, where ours declines."""
    defaults = torch.export.default_decompositions()
    key = torch.DispatchKey.CompositeImplicitAutograd
    composite = {op: rule for op, rule in defaults.items() if op.has_kernel_for_dispatch_key(key)}
    chosen = {**composite, **get_decompositions(CHOSEN), **RULES}
    # What runs under `no_grad` or `autocast` is in graphs of its own.
    parts = [it for it in program.graph_module.modules() if isinstance(it, torch.fx.GraphModule)]
    if any(_takes_places_of_maxima(node) for part in parts for node in part.graph.nodes):
        chosen |= PLACES_OF_MAXIMA
    for op, rule in rules_for(failed).items():
        chosen[op] = functools.partial(_either, RULES[op], rule) if op in RULES else rule
    for op in AVERAGING:
        widened = functools.partial(in_single_precision, op)
        chosen[op] = functools.partial(_either, widened, chosen[op]) if op in chosen else widened
    return chosen


def _takes_places_of_maxima(node: torch.fx.Node) -> bool:
    is_pool = re.match(r"aten\.max_pool\dd_with_indices", str(node.target)) is not None
    return is_pool and any(user.args[1] == 1 and user.users for user in node.users)


def rules_for(names: Set[str]) -> dict[Any, Rule]:
    if not names:
        return {}
    rules = {**decomposition_table, **dict(torch.export.default_decompositions().items())}
    return {op: rule for op, rule in rules.items() if str(op) in names}


def _either(first: Rule, second: Rule, *arguments: Any, **keywords: Any) -> Any:
    result = first(*arguments, **keywords)
    return second(*arguments, **keywords) if result is NotImplemented else result
