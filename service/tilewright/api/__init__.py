"""The HTTP service. It queues requests and relays replies, and never reads users' IR itself."""


def serve(host: str = "127.0.0.1", port: int = 8000) -> None:
    """Answers requests until SIGTERM or SIGINT. Port 0 picks a free one."""
    from tilewright.api import server  # Deferred: the local commands need no FastAPI.

    server.run_until_stopped(host, port)
