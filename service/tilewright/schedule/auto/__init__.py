"""The `auto` step: ordinary steps, chosen from each op's maps and sizes and from the CPU.

The steps come one at a time, and each must have run before the next is asked for.
"""

from collections.abc import Iterator

from tilewright.schedule.auto.fusion import fused_products
from tilewright.schedule.auto.gpu import gpu_steps
from tilewright.schedule.auto.loop_nests import copies_in_time, masked_rows, time_tiles
from tilewright.schedule.auto.pipelines import pipelines
from tilewright.schedule.auto.rows import row_groups
from tilewright.schedule.auto.scope import Scope
from tilewright.schedule.auto.single import single_ops
from tilewright.schedule.auto.sums import summed_terms
from tilewright.schedule.auto.tensors import tensor_steps
from tilewright.schedule.auto.winograd import winograd_convolutions
from tilewright.strategy import Step


def choose_steps(scope: Scope) -> Iterator[Step]:
    yield from tensor_steps(scope)
    if scope.target.gpu:
        yield from gpu_steps(scope)
        return
    # Each round plans the ops that those before it have left.
    nests = copies_in_time, time_tiles, winograd_convolutions, pipelines, row_groups, masked_rows
    for planner in (*nests, fused_products, summed_terms, single_ops):
        yield from scope.carry_out(planner(scope))
