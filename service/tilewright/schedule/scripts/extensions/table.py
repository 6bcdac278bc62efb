"""The extensions' ops, by their names."""

from dataclasses import dataclass

from tilewright.schedule.scripts.extensions.call import Function, each, those
from tilewright.schedule.scripts.extensions.later import categories, sinking, splitting
from tilewright.schedule.scripts.extensions.lighthouse import buffers, filters, tile_sizes
from tilewright.schedule.scripts.extensions.tpp import collapsing, packing, products
from tilewright.schedule.scripts.spellings import ANY, LAYOUT_PROPAGATION

OPS, PARAMS = "a handle to ops", "a parameter"


@dataclass(frozen=True)
class Extension:
    function: Function | None = None
    # Ops of the wheel that follow the function. They work on `%target`.
    then: str = ""
    gives: str | None = OPS
    consumes: bool = False
    # How many parameters may follow the target.
    params: tuple[int, ...] = (0,)
    # The name of a list that the op's own syntax writes without one.
    list_name: str = "list"


TPP = {
    "pack_ext": Extension(each(packing.pack), consumes=True),
    "packing_propagation": Extension(
        each(packing.require_isolated),
        f"transform.apply_patterns to %target {{ {LAYOUT_PROPAGATION} "
        f"transform.apply_patterns.canonicalization }} : {ANY}",
        gives=None,
    ),
    "collapse": Extension(each(collapsing.collapse), consumes=True, list_name="reassociation"),
    "rewrite_to_brgemm": Extension(each(products.to_brgemm), gives=None, consumes=True),
    "rewrite_conv_to_matmul": Extension(each(products.to_matmul), gives=None, consumes=True),
    "get_blocked_matmuls": Extension(those(products.is_matmul)),
    "get_blocked_convolutions": Extension(those(products.is_blocked_convolution)),
}
LIGHTHOUSE = {
    "filter_by_name": Extension(filters.by_name, params=(1,)),
    "filter_num_loops": Extension(filters.by_loop_count, params=(1,)),
    "filter_elementwise": Extension(those(filters.is_elementwise)),
    "filter_reduction_ops": Extension(those(filters.is_reduction)),
    "extract_handle": Extension(filters.nth, params=(1,)),
    "reverse_handles": Extension(lambda call: call.targets[::-1]),
    "assign_tile_sizes": Extension(tile_sizes.assign, params=(0, 1)),
    "propagate_tile_sizes": Extension(tile_sizes.propagate),
    "get_tile_sizes": Extension(tile_sizes.as_params, gives=PARAMS),
    "get_leading_unit_tile_sizes": Extension(tile_sizes.leading_ones, gives=PARAMS),
    "get_fusion_roots": Extension(tile_sizes.fusion_roots),
    "clear_tile_and_fuse_annotations": Extension(each(tile_sizes.clear)),
    "move_offsets_to_subview": Extension(each(buffers.move_offsets), consumes=True),
    "convert_func_results_to_args": Extension(each(buffers.results_to_arguments), consumes=True),
}
EXTENSIONS = {
    **{f"transform.structured.{name}": extension for name, extension in TPP.items()},
    **{f"transform_ext.{name}": extension for name, extension in LIGHTHOUSE.items()},
    "transform.buddy.hoist_static_alloc": Extension(
        then=f"transform.iree.hoist_static_alloc %target : ({ANY}) -> ()", gives=None
    ),
    splitting.SINKING: Extension(each(sinking.sink_slices), gives=None),
    splitting.TO_CATEGORY: Extension(each(categories.to_category), consumes=True),
}
