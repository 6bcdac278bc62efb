import numpy as np
import pytest

import tilewright
from tests.graph.test_partition import plan_of
from tests.support.image_networks import Network


def resizing(factor, excess=0):
    net = Network((1, 3, 6, 20))
    return net.text(net.resize("%x", factor, excess))


@pytest.mark.parametrize("factor", [2, 1.7, 0.4])
def test_a_resizing_reads_its_indices_from_tables(factor):
    text = resizing(factor)
    (every_run,) = (call for call in plan_of(text).calls if not call.is_fixed)
    assert ("divf" in every_run.kernel.text) == (factor < 1)
    assert tilewright.compile(text).verification.status == "passed"


def test_an_index_past_its_row_is_still_a_fault():
    kernel = tilewright.compile(resizing(2, excess=8), verify=False)
    with pytest.raises(tilewright.InputError, match="out of bounds"):
        kernel(np.zeros((1, 3, 6, 20), "f4"))
