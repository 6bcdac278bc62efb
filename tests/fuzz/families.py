"""Cases for the steps that take only one family of programs, which chance would never write."""

from dataclasses import dataclass

from tests.fuzz.products import attention, convolution, narrow_product
from tests.fuzz.stencils import pipeline, time_loop

# They take turns, so that even a short run has each.
FAMILIES = [*[pipeline, time_loop, attention] * 2, pipeline, time_loop, convolution, narrow_product]


@dataclass(frozen=True)
class Written:
    """Only its strategy shrinks."""

    text: str
    statements = variables = dynamic = returned = ()
    repeats = on_tensors = False

    def write(self, *, with_resources=True):
        return self.text, {}


def draw_family_case(random, turn):
    """The program and its strategy."""
    text, steps = FAMILIES[turn % len(FAMILIES)](random)
    if random.random() < 0.1:
        return Written(text), {"steps": [{"auto": {}}]}
    if random.random() < 0.5:
        small = {"match": "linalg.*", "sizes": ["min(size(0), 2)"], "when": "size(0) > 1"}
        steps += [("tile", small), ("vectorize", {})]
    return Written(text), {"steps": [{kind: {**keys, "optional": True}} for kind, keys in steps]}
