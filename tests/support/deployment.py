"""Servers and workers around one PostgreSQL. Each has its own data folder, as hosts do."""

from tests.support.service import PATIENCE_S, Server, Worker, has_ended, wait_for


class Deployment:
    def __init__(self, folder, cluster, stack, **settings):
        self.cluster = cluster
        self.lock_dir = folder / "lock"
        self._folder = folder
        self._stack = stack
        self._workers = []
        self._settings = settings
        self.server = self.start_server()

    def start_server(self):
        return self._start(Server, "server", embedded_worker=False)

    def living_workers(self, count):
        """Exactly `count` workers, of which as few as possible are new: each takes seconds."""
        living = [worker for worker in self._workers if worker.process.poll() is None]
        for worker in living[count:]:
            worker.kill()
        new = [self.start_worker() for _ in range(count - len(living))]
        workers = [worker.wait_until_ready() for worker in living[:count] + new]
        wait_for(lambda: self.health()["workers"] == count)
        return workers

    def start_worker(self, **options):
        self._workers.append(self._start(Worker, f"worker-{len(self._workers)}", **options))
        return self._workers[-1]

    def health(self):
        return self.server.client.get("/healthz").json()

    def _start(self, kind, name, **options):
        settings = {
            "database_url": self.cluster.url("postgres"),
            "lock_dir": self.lock_dir,
            "worker_timeout_s": 5,
            "max_attempts": 2,
            "drain_s": PATIENCE_S,
            "allowed_hosts": "Compiler.Example",
            **self._settings,
        }
        return self._stack.enter_context(kind(self._folder / name, **settings, **options))


def ran(worker, job_id):
    return any(entry["job_id"] == job_id for entry in worker.log("job started"))


def kill_whoever_runs(job_id, workers):
    [victim] = wait_for(lambda: [worker for worker in workers if ran(worker, job_id)])
    children = wait_for(victim.job_processes)
    victim.kill()
    wait_for(lambda: all(map(has_ended, children)), "the child to die with its worker")
    return [worker for worker in workers if worker is not victim]
