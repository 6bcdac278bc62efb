"""A convolution over all channels, in any layout, told from an op's maps."""

from dataclasses import dataclass

from tilewright.ir.affine import Loop
from tilewright.ir.body import is_product
from tilewright.ir.structured import Structured


@dataclass(frozen=True)
class Slide:
    """One dimension of the image, indexed by `stride * position + dilation * tap`."""

    dimension: int
    position_loop: int
    tap_loop: int
    stride: int
    dilation: int


@dataclass(frozen=True)
class Convolution:
    """Operand 0 is the image, and operand 1 the filters."""

    channel_loop: int
    # Of the image.
    channel_dimension: int
    filter_loop: int
    slides: list[Slide]
    # For each slide. 0 if it is not known.
    window: list[int]
    # The output's other loops, even if the op calls them reductions.
    batch_loops: list[int]


def convolution(view: Structured) -> Convolution | None:
    if len(view.inputs) != 2 or not is_product(view):
        return None
    image, filters, output = view.maps
    if any(index.loop is None for index in (*filters, *output)):
        return None
    slides, plain = [], {}
    for dimension, index in enumerate(image):
        positions, taps = index.loops - set(view.carried_loops), index.loops & view.loops_of(1)
        if index.loop is not None:
            plain[index.loop] = dimension
        elif index.is_linear and not index.offset and len(index.loops) == 2:
            if len(positions) != 1 or taps != index.loops - positions:
                return None
            loops = positions.pop(), taps.pop()
            slides.append(Slide(dimension, *loops, *(index.factor(Loop(n)) for n in loops)))
        else:
            return None
    channels = [loop for loop in plain if loop in view.loops_of(1)]
    own = view.loops_of(1) - view.loops_of(0)
    is_simple = len(image) == len(view.loops_of(0)) - len(slides) and len(own) == 1
    if not (slides and is_simple and len(channels) == 1 and channels[0] in view.carried_loops):
        return None
    window = [view.static_sizes()[slide.tap_loop] or 0 for slide in slides]
    batch = sorted(view.loops_of(2) - own - {slide.position_loop for slide in slides})
    return Convolution(channels[0], plain[channels[0]], own.pop(), slides, window, batch)
