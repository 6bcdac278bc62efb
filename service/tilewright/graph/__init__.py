"""Cuts a program on tensors into kernels, and joins the scheduled kernels again."""

from iree.compiler import ir

from tilewright.graph.extraction import extract_kernels
from tilewright.graph.grouping import group
from tilewright.graph.isolation import isolate, name_alone
from tilewright.graph.names import Names
from tilewright.graph.nodes import Nodes
from tilewright.graph.plan import Call, KernelSource, Plan, Tensor
from tilewright.graph.simplification import simplified
from tilewright.ir.constants import Weights
from tilewright.targets import Target

__all__ = ["Call", "KernelSource", "Plan", "Tensor", "isolate", "name_alone", "partition"]


def partition(
    module: ir.Module, entry: str, weights: Weights, target: Target, name: str | None = None
) -> Plan | None:
    """None for a program that has to stay one kernel. The module itself stays as it is.

    With `name`, the module is that kernel as `isolate` gave it. It comes out as in its program.
    """
    with module.context, ir.Location.unknown():
        found = simplified(module, entry, weights, target, is_rewritten=name is not None)
        if found is None:
            return None
        copy, function = found
        nodes = Nodes(function)
        groups = group(nodes)
        names = Names(entry, {groups[-1]: name} if name else {})
        return extract_kernels(copy, function, nodes, groups, names)
