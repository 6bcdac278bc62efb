"""The server's process: its socket, its embedded worker, and the order in which they stop."""

import asyncio
import gc
import ipaddress
import logging
import socket
from contextlib import ExitStack

import uvicorn

from tilewright.api import threads
from tilewright.api.app import create_app
from tilewright.api.dispatch import Dispatcher
from tilewright.errors import InputError
from tilewright.jobs import startup, worker
from tilewright.jobs.queue.database import open_database
from tilewright.settings import Settings

logger = logging.getLogger(__name__)

# After the drain, for the last replies to reach their clients.
_LAST_REPLIES_S = 2


class _DrainingServer(uvicorn.Server):
    def __init__(self, settings: Settings, dispatcher: Dispatcher) -> None:
        config = uvicorn.Config(
            create_app(settings, dispatcher),
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=settings.drain_s + _LAST_REPLIES_S,
        )
        super().__init__(config)
        self._dispatcher = dispatcher

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._thread_keeper = asyncio.create_task(threads.keep_places_free())
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logger.info("server draining")
        self._dispatcher.begin_drain()
        await super().shutdown(sockets)


def run_until_stopped(host: str, port: int) -> None:
    """Answers requests until SIGTERM or SIGINT. Port 0 picks a free one."""
    settings = startup.start_process()
    stopped = startup.stop_signal()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, settings))
        engine = open_database(settings)
        dispatcher = Dispatcher(engine, settings)
        if settings.embedded_worker:
            dispatcher.worker = stack.enter_context(
                worker.running(settings, engine, dispatcher.notify_end)
            )
        server = _DrainingServer(settings, dispatcher)
        gc.freeze()  # A full collection over all that is imported would hold up every request.
        if not stopped.is_set():
            logger.info("server ready", extra={"url": _url(listener)})
            server.run([listener])
    logger.info("server stopped")


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        require_keys_beyond_loopback(str(address[0]), settings)
        listener = socket.create_server((str(address[0]), port), family=family, backlog=1024)
    except (OSError, OverflowError, UnicodeError) as error:
        message = f"cannot listen on {host}:{port}: {error}\nchoose another --host or --port"
        raise InputError.at("request", message) from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def require_keys_beyond_loopback(address: str, settings: Settings) -> None:
    if settings.api_keys or settings.allow_anonymous or ipaddress.ip_address(address).is_loopback:
        return
    raise InputError.at(
        "request",
        f"on {address}, anyone who reaches this machine could run code on it\n"
        "set TILEWRIGHT_API_KEYS, or TILEWRIGHT_ALLOW_ANONYMOUS=true if that is what you want",
    )


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
