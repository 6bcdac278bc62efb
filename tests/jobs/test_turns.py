"""A real worker serves the API keys in turns."""

from tests.support.requests import COMPILE, ENDLESS
from tests.support.service import running_server

BUSY_KEY = {"Authorization": "Bearer busy-key"}


def test_a_backlog_does_not_delay_another_keys_job(tmp_path):
    with running_server(tmp_path, api_keys="busy-key, other-key", concurrency=1) as server:
        server.client.headers["Authorization"] = "Bearer other-key"
        running, *_ = [server.submit("compile", ENDLESS, BUSY_KEY) for _ in range(60)]
        server.wait_for_log("job started", job_id=running)
        other = server.submit("compile", COMPILE)
        server.client.delete(f"/v1/jobs/{running}", headers=BUSY_KEY)
        server.wait_for_job(other, "succeeded")
        assert [entry["job_id"] for entry in server.log("job started")[:2]] == [running, other]
