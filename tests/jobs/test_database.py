"""What is stored, and what is said when it cannot be."""

import dataclasses
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.support.postgres import running_cluster
from tilewright.api import problems
from tilewright.api.dispatch import Dispatcher
from tilewright.errors import InputError
from tilewright.jobs.kinds import Task
from tilewright.jobs.queue import internals
from tilewright.jobs.queue.database import open_database
from tilewright.jobs.queue.roster import Roster, worker_identity
from tilewright.jobs.queue.store import QueueFullError, Store, Submission, part_id, queue_name
from tilewright.jobs.queue.upkeep import Upkeep
from tilewright.settings import Settings, limits


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path)


@pytest.fixture
def engine(settings):
    return open_database(settings)


def submission(ir="", **options):
    return Submission(Task("transform", json.dumps({"ir": ir}), 0), None, "owner", "", **options)


def claim(engine, worker_id):
    with engine.begin() as connection:
        change = "UPDATE workflow_status SET status = 'PENDING', executor_id = ?"
        connection.exec_driver_sql(change, (worker_id,))


def test_a_queue_is_woken_only_while_a_job_waits_in_it(engine):
    assert internals.queues_with_jobs(engine) == []
    Store(engine).enqueue(submission())
    assert internals.queues_with_jobs(engine) == [queue_name("transform", None)]
    claim(engine, "worker")
    assert internals.queues_with_jobs(engine) == []


def test_a_job_is_queued_again_only_while_its_worker_has_it(engine):
    store = Store(engine)
    job_id = store.enqueue(submission()).id

    def status_after_requeue():
        internals.requeue(engine, job_id, "ours")
        return store.find(job_id).status

    claim(engine, "another")
    assert status_after_requeue() == "running"
    claim(engine, "ours")
    assert status_after_requeue() == "queued"
    claim(engine, "ours")
    store.cancel(job_id)
    assert status_after_requeue() == "cancelled"


def test_a_job_whose_waiting_server_died_is_deleted_and_others_are_kept(engine, settings):
    store = Store(engine)
    kept, lost = (store.enqueue(submission(client_waits=waits)).id for waits in (False, True))
    with engine.begin() as connection:
        an_hour_ago = "completed_at = created_at - 3600000"
        connection.exec_driver_sql(f"UPDATE workflow_status SET status = 'ERROR', {an_hour_ago}")
    Upkeep(engine, "ours", "cpu", settings)._delete_old_jobs()
    assert (store.find(kept).status, store.find(lost)) == ("failed", None)


def test_a_full_disk_is_named_in_the_reply_and_the_log(engine, settings, caplog):
    engine.dispose()
    sa.event.listen(engine, "connect", lambda it, _: it.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(sa.exc.OperationalError) as raised:
        Dispatcher(engine, settings).submit(submission("confidential" * 10_000))
    reply = problems.respond(raised.value)
    assert (reply.status_code, b"disk is full" in reply.body) == (503, True)
    assert "disk is full" in caplog.text
    assert "confidential" not in str([vars(record) for record in caplog.records])


def test_checks_of_writing_may_overlap_and_leave_no_job(engine):
    store = Store(engine)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.check_writing(), range(20)))
    assert not store.count_unfinished()


def test_a_worker_lives_on_while_the_disk_is_too_full_to_tidy(engine, settings, monkeypatch):
    stopped = threading.Event()

    def fail(_):
        stopped.set()
        raise sqlite3.OperationalError

    monkeypatch.setattr("tilewright.jobs.queue.upkeep.give_back_space", fail)
    monkeypatch.setattr("tilewright.jobs.queue.upkeep._BEATS_PER_LEASE", 1000)
    Upkeep(engine, "ours", "cpu", settings).run_until(stopped, [])
    assert Roster(engine).living() == {"ours": "cpu"}


def test_an_overwritten_table_stops_the_start(engine, settings):
    with engine.connect() as connection:
        where = "SELECT rootpage FROM sqlite_master WHERE name = 'workflow_status'"
        page = connection.exec_driver_sql(where).scalar()
        size = connection.exec_driver_sql("PRAGMA page_size").scalar()
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    with (settings.data_dir / "jobs.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    with pytest.raises(InputError, match="the database is damaged"):
        open_database(settings)


def test_a_file_that_never_shrank_does_and_keeps_its_jobs(engine, settings):
    file, store = settings.data_dir / "jobs.sqlite", Store(engine)
    with closing(sqlite3.connect(file)) as database:
        database.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    kept = store.enqueue(submission())
    store.delete(store.enqueue(submission(" " * 4_000_000)).id)
    engine.dispose()
    assert file.stat().st_size > 4_000_000
    engine = open_database(settings)
    assert Store(engine).find(kept.id) == kept
    engine.dispose()
    assert file.stat().st_size < 1_000_000


@pytest.mark.parametrize("damage", [b"\xff\xfe", b"\0" * 33, b"\n", b"0123"])
def test_a_damaged_worker_id_is_replaced(tmp_path, damage):
    (tmp_path / "worker-0.id").write_bytes(damage)
    with worker_identity(tmp_path) as first:
        assert len(bytes.fromhex(first)) == 16
    with worker_identity(tmp_path) as again, worker_identity(tmp_path) as other:
        assert first == again != other


def test_a_worker_id_that_cannot_be_kept_is_named(tmp_path):
    (tmp_path / "worker-0.id").mkdir()
    with (
        pytest.raises(InputError, match=r"worker-0\.id: Is a directory"),
        worker_identity(tmp_path),
    ):
        pass


def test_the_urls_own_options_count(tmp_path):
    with running_cluster() as cluster:
        url = cluster.url("postgres") + "&connect_timeout=17&options=-c%20statement_timeout%3D77s"
        engine = open_database(Settings(data_dir=tmp_path, database_url=url))
        with engine.connect() as connection:
            assert connection.scalar(sa.text("SHOW statement_timeout")) == "77s"
            assert connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "1min"
            parameters = connection.connection.driver_connection.info.get_parameters()
            assert parameters["connect_timeout"] == "17"


def test_keys_are_served_in_turns_and_each_has_its_own_share(engine):
    store, order = Store(engine), "ORDER BY priority, created_at, rowid LIMIT 1"

    def submit(owners):
        for owner in owners:
            store.enqueue(dataclasses.replace(submission(), owner=owner))

    def serve(count):
        """As one worker of DBOS would."""
        served = ""
        with engine.begin() as connection:
            for _ in range(count):
                run = connection.exec_driver_sql
                run("UPDATE workflow_status SET status = 'SUCCESS' WHERE status = 'PENDING'")
                head = f"SELECT rowid FROM workflow_status WHERE status = 'ENQUEUED' {order}"
                change = f"UPDATE workflow_status SET status = 'PENDING' WHERE rowid = ({head})"
                served += run(f"{change} RETURNING authenticated_user").scalar_one()
        return served

    submit("a" * limits().max_queue)
    with pytest.raises(QueueFullError):
        submit("a")
    assert serve(10) == "a" * 10
    submit("bbbcc")
    assert serve(9) == "bcabcabaa"


def test_a_slow_admission_holds_up_no_other_and_still_counts(engine, monkeypatch):
    store, is_slow, may_go_on = Store(engine), threading.Event(), threading.Event()
    enqueue = store._client.enqueue

    def slow_at_first(*arguments):
        if not is_slow.is_set():
            is_slow.set()
            assert may_go_on.wait(60)
        enqueue(*arguments)

    monkeypatch.setattr(store._client, "enqueue", slow_at_first)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(store.enqueue, submission())
        is_slow.wait()
        for _ in range(limits().max_queue - 1):
            store.enqueue(submission())
        with pytest.raises(QueueFullError):
            store.enqueue(submission())
        may_go_on.set()
    assert slow.result().status == "queued"


def test_the_parts_of_a_search_that_has_gone_are_cancelled_and_deleted(engine, settings):
    store, upkeep = Store(engine), Upkeep(engine, "worker", "cpu", settings)
    search = store.enqueue(submission()).id
    for parent in (search, "once-gone"):
        store.enqueue_part(part_id(parent, "kernel"), submission())
    upkeep._clear_up_after_searches()
    upkeep._delete_unwanted_jobs(())
    assert store.find(part_id(search, "kernel")).status == "queued"
    assert store.parts_of("once-gone") == []
