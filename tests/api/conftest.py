import pytest

from tests.support.service import shared_server


@pytest.fixture
def server():
    return shared_server()


@pytest.fixture
def client(server):
    return server.client
