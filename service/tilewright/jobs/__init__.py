"""Requests as jobs: each runs in a confined child, and a durable queue keeps it until then."""


def run_worker() -> None:
    """Takes jobs from the queue until SIGTERM or SIGINT."""
    from tilewright.jobs import worker  # Deferred: the local commands need no DBOS.

    worker.run_until_stopped()
