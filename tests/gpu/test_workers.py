from types import SimpleNamespace

import sqlalchemy as sa

from tests.gpu.cases import TARGET
from tests.support.service import running_server
from tests.support.transforming import matmul
from tilewright.api.dispatch import Dispatcher
from tilewright.jobs.queue.database import workers_table
from tilewright.jobs.queue.roster import Roster

# Only the worker's own process sees this card. Its children find what the machine really has.
WITH_A_CARD = """
import sys
if "serve" in sys.orig_argv:
    from tilewright import cuda
    cuda.find_card = lambda: cuda.device.Card("A100", 80, 163 << 10)
"""


def test_a_worker_announces_the_targets_that_its_gpu_runs_and_takes_their_jobs(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(WITH_A_CARD)
    with running_server(tmp_path, environment={"PYTHONPATH": str(site)}) as server:
        server.wait_for_log("worker ready", gpus=["cuda:sm_80"])
        health = server.client.get("/healthz").json()
        assert (health["workers"], health["gpus"]) == (1, ["cuda:sm_80"])
        request = {"ir": matmul(4, 4, 4), "target": "cuda:sm_80", "benchmark": False}
        reply = server.client.post("/v1/compile", json=request)
        assert reply.status_code == 200, reply.text
        assert reply.json()["verification"]["status"] == "passed"
        # The confined child has loaded ptxas.
        assert reply.json()["kernels"][0]["launches"][0]["registers"] > 0


def test_work_for_a_gpu_waits_for_one_only_while_a_worker_has_it(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/roster.db")
    workers_table.create(engine)
    roster = Roster(engine)
    roster.renew("plain", "znver4", 60)
    roster.renew("with a card", "znver4", 60, [TARGET])
    dispatcher = SimpleNamespace(roster=roster)
    assert roster.offering(TARGET) == {"with a card"}
    assert Dispatcher.place_for(dispatcher, None, TARGET) == TARGET
    assert Dispatcher.place_for(dispatcher, "znver4", TARGET) == "znver4"
    assert Dispatcher.place_for(dispatcher, None, "cuda:sm_80") is None
    roster.leave("with a card")
    assert Dispatcher.place_for(dispatcher, None, TARGET) is None
