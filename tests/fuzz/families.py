"""Cases for the steps that take only one family of programs, which chance would never write."""

from dataclasses import dataclass

from tests.fuzz.products import attention, convolution, narrow_product
from tests.fuzz.stencils import pipeline, time_loop

FAMILIES = {pipeline: 4, time_loop: 4, attention: 3, convolution: 1, narrow_product: 2}


@dataclass(frozen=True)
class Written:
    """Only its strategy shrinks."""

    text: str
    statements = variables = dynamic = returned = ()
    repeats = on_tensors = False

    def write(self, *, with_resources=True):
        return self.text, {}


def draw_family_case(random):
    """The program and its strategy."""
    text, steps = random.choices(list(FAMILIES), FAMILIES.values())[0](random)
    if random.random() < 0.1:
        return Written(text), {"steps": [{"auto": {}}]}
    if random.random() < 0.5:
        small = {"match": "linalg.*", "sizes": ["min(size(0), 2)"], "when": "size(0) > 1"}
        steps += [("tile", small), ("vectorize", {})]
    return Written(text), {"steps": [{kind: {**keys, "optional": True}} for kind, keys in steps]}
