"""What keeps a server from starting, and what it then says."""

import socket

import pytest

from tilewright.api import server
from tilewright.errors import InputError
from tilewright.settings import Settings


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_it_needs_keys_or_a_waiver(address):
    with pytest.raises(InputError, match="set TILEWRIGHT_API_KEYS"):
        server.require_keys_beyond_loopback(address, Settings(api_keys=" , "))
    server.require_keys_beyond_loopback(address, Settings(api_keys="key"))
    server.require_keys_beyond_loopback(address, Settings(allow_anonymous=True))


def test_the_address_is_checked_before_it_is_bound():
    with pytest.raises(InputError, match="set TILEWRIGHT_API_KEYS"):
        server.listen("0.0.0.0", 0, Settings())


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=rf"cannot listen on 127.0.0.1:{port}: .*in use"):
            server.listen("127.0.0.1", port, Settings())
