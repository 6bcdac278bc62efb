import gc
import os
import shutil
import uuid

import pytest

from tilewright.targets.cores import usable_cores


def pytest_configure():
    """For the processes that run the tests: a library's idle threads would spin on busy cores."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since the service's tests mostly wait."""
    return usable_cores() + 1


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """For fixtures that outlive a test."""
    folder = tmp_path_factory.mktemp("caches")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(folder / "shared"))
        yield folder


@pytest.fixture(autouse=True)
def cache_dir(caches):
    """Each test starts with an empty cache, since many of them patch the compiler."""
    folder = caches / uuid.uuid4().hex
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(folder))
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module", autouse=True)
def short_garbage_collections():
    """Else each would go over all that is loaded, PyTorch included, which takes a second."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
