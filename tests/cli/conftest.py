import pytest

from tests.support.service import shared_server


@pytest.fixture
def on_server():
    return ["--server", shared_server().url]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
