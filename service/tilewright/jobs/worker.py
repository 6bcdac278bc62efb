"""A worker: takes jobs from the queues that its CPU may serve, and runs each in a child."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from dbos import error as dbos_error

from tilewright.cache.keys import code_digest
from tilewright.jobs import child, startup
from tilewright.jobs.kinds import KINDS, PART
from tilewright.jobs.queue import internals, workflow
from tilewright.jobs.queue.blobs import Blobs
from tilewright.jobs.queue.database import APPLICATION, APPLICATION_VERSION, connect, open_database
from tilewright.jobs.queue.roster import worker_identity
from tilewright.jobs.queue.staging import Staging
from tilewright.jobs.queue.store import Store, queue_name
from tilewright.jobs.queue.upkeep import Upkeep
from tilewright.jobs.sandbox import linux
from tilewright.settings import Settings
from tilewright.targets import GPUS, host, runs_here

logger = logging.getLogger(__name__)

# How soon a worker notices a job from another process. Its own server wakes it at once.
_POLLING_INTERVAL_S = 0.2
# DBOS polls each queue by itself, which at that rate would take a tenth of a core from benchmarks.
_UNWOKEN_POLLING_INTERVAL_S = 10


@dataclass
class Worker:
    id: str
    queues: list[str]
    # By `time.monotonic()`. A server sets it, since its own drain uses up part of the time.
    drain_deadline: float = math.inf

    def wake(self, queue: str) -> None:
        if queue in self.queues:
            with suppress(dbos_error.DBOSException):  # It is shutting down.
                DBOS.wake_queue(queue)

    def watch_queues_until(self, stopped: threading.Event, engine: sa.Engine) -> None:
        while not stopped.wait(_POLLING_INTERVAL_S):
            with suppress(sa.exc.SQLAlchemyError):  # The upkeep logs an outage.
                for queue in internals.queues_with_jobs(engine):
                    self.wake(queue)


def run_until_stopped() -> None:
    """Takes jobs from the queue until SIGTERM or SIGINT."""
    settings = startup.start_process()
    stopped = startup.stop_signal()
    with running(settings, open_database(settings)):
        stopped.wait()


@contextmanager
def running(
    settings: Settings, engine: sa.Engine, on_job_end: Callable[[str], None] = lambda _: None
) -> Iterator[Worker]:
    """On leaving, running jobs get `drain_s` to end; the rest go back to the queue."""
    cpu, gpus = host().cpu, [name for name, target in GPUS.items() if runs_here(target)]
    slots = _slots_by_queue(settings.concurrency, [cpu, *gpus])
    queues = sorted(slots)
    with ExitStack() as stack:
        server = stack.enter_context(closing(child.start_fork_server(*KINDS)))
        worker_id = stack.enter_context(worker_identity(settings.data_dir))
        worker = Worker(worker_id, queues)

        def on_end(job_id: str, queue: str) -> None:
            on_job_end(job_id)
            worker.wake(queue)

        DBOS(config=_config(engine, worker_id))
        DBOS.listen_queues(queues)
        blobs = Blobs(engine, settings, Store(engine).blobs_in_use)
        staging = Staging(blobs, settings.data_dir / f"files-{worker_id}")
        running_here = workflow.register(server, staging, engine, settings, on_end)
        _register_queues(engine, queues)
        internals.configure_own_queues(slots, _UNWOKEN_POLLING_INTERVAL_S)
        code_digest()  # Of the code that the fork server is loading, whatever is installed later.
        server.wait_until_ready()
        child.require_working_children(server, settings.lock_dir)

        upkeep, stopped = Upkeep(engine, worker_id, cpu, settings, gpus), threading.Event()
        upkeep.beat()
        stack.callback(_leave, upkeep)
        stack.callback(stopped.set)
        DBOS.launch()
        threading.Thread(target=upkeep.run_until, args=[stopped, running_here], daemon=True).start()
        threading.Thread(target=upkeep.expire_until, args=[stopped, blobs], daemon=True).start()
        threading.Thread(
            target=worker.watch_queues_until, args=[stopped, engine], daemon=True
        ).start()
        _announce(worker_id, cpu, gpus)
        try:
            yield worker
        finally:
            logger.info("worker draining")
            seconds_left = min(settings.drain_s, worker.drain_deadline - time.monotonic())
            DBOS.destroy(workflow_completion_timeout_sec=max(0, int(seconds_left)))


def _slots_by_queue(concurrency: int, places: list[str]) -> dict[str, int]:
    """Two parts of a search on one worker would only wait for each other's timings."""
    kinds = KINDS.keys() - {PART}
    slots = {queue_name(kind, place): concurrency for kind in kinds for place in (None, *places)}
    return slots | {queue_name(PART, place): 1 for place in places}


def _config(engine: sa.Engine, worker_id: str) -> DBOSConfig:
    return {
        "name": APPLICATION,
        "application_version": APPLICATION_VERSION,
        "executor_id": worker_id,
        "system_database_engine": engine,
        "serializer": DBOSPortableJSONSerializer(),
        "run_migrations": False,
        "log_level": "WARNING",
    }


def _register_queues(engine: sa.Engine, queues: list[str]) -> None:
    """Before the launch, which would otherwise notice them only a second later."""
    client = connect(engine)
    for queue in queues:
        # A row that is there already also steers the workers of an older release.
        client.register_queue(
            queue, polling_interval_sec=_POLLING_INTERVAL_S, on_conflict="never_update"
        )


def _announce(worker_id: str, cpu: str, gpus: list[str]) -> None:
    logger.info("worker ready", extra={"worker": worker_id, "cpu": cpu, "gpus": gpus})
    if not linux.IS_LINUX:
        logger.warning("children are not confined on this system: run only code that you trust")
    elif not linux.has_landlock():
        logger.warning("this kernel offers no Landlock, so children can read this user's files")


def _leave(upkeep: Upkeep) -> None:
    with suppress(sa.exc.SQLAlchemyError):  # Then the lease runs out, and others take over.
        upkeep.leave()
    logger.info("worker stopped")
