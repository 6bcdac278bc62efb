"""The structured ops that reach the back end: a block's copies, and the ops that a warp shares."""

from iree.compiler import ir

from tilewright.backends.cuda import copies
from tilewright.backends.cuda.emitter import GpuEmitter, emits_on_gpu
from tilewright.backends.cuda.shuffles import emit_reduction
from tilewright.backends.cuda.tensor_cores import emit_product
from tilewright.backends.cuda.warp_tiles import WarpTile
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.indices import Index
from tilewright.errors import Refusal
from tilewright.frontends.text.known_ops import dialect_ops
from tilewright.ir import gpu
from tilewright.ir.structured import index_dimension, require_structured
from tilewright.ir.warp_ops import Product, Reduction, warp_op


@emits_on_gpu(*dialect_ops("linalg") - {"linalg.index"})
def _structured(emitter: GpuEmitter, op: ir.Operation) -> None:
    view = require_structured(op)
    if gpu.BY_WARP not in op.attributes:
        copies.start(emitter, view)
        copies.commit(emitter)
        copies.wait(emitter, 0)
        return
    try:
        kind = warp_op(view, emitter.bounds)
    except Refusal as refusal:
        raise Unsupported(str(refusal)) from None
    if isinstance(kind, Reduction):
        emit_reduction(emitter, view, kind.loop)
    elif isinstance(kind, Product):
        emit_product(emitter, view, kind)
    else:
        WarpTile(emitter, view, kind).emit_elementwise()


@emits_on_gpu("linalg.index")
def _index(emitter: GpuEmitter, op: ir.Operation) -> Index:
    loop = index_dimension(op)
    return emitter.math.add(emitter.point.own[loop], emitter.point.shift[loop])
