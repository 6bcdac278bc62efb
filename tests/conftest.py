import gc
import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.llvm_memo import remembering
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


@pytest.fixture(scope="session", autouse=True)
def llvm_is_asked_once(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    of_the_run = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        # The tests on a GPU import no compiler, and its machine may have none.
        if codegen := sys.modules.get("tilewright.backends.llvm.codegen"):
            remembered = remembering(codegen.object_file, of_the_run / "objects")
            patch.setattr(codegen, "object_file", remembered)
        yield


@pytest.fixture(autouse=True)
def cache_dir(caches):
    """Each test starts with an empty cache, since many of them patch the compiler."""
    folder = caches / uuid.uuid4().hex
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(folder))
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module", autouse=True)
def no_idle_server(request):
    """Its polling adds up. The folders run by the alphabet, and `docs` is the last to need it."""
    service = sys.modules.get("tests.support.service")
    if service and request.path.relative_to(Path(__file__).parent).parts[0] > "docs":
        service.sharing.close()


@pytest.fixture(scope="module", autouse=True)
def short_garbage_collections():
    """Else each would go over all that is loaded, PyTorch included, which takes a second."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
