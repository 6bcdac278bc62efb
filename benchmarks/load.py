"""Loads a private server on loopback, and checks that it answers, stays quick and does not grow.

python -m benchmarks.load [--clients 32] [--requests 1000] [--repeats 20]
Without options, it rewrites its part of docs/performance.md.
"""

import argparse
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil

from benchmarks.publishing import cpu, report_limits
from tests.support.examples import example
from tests.support.service import ASYNC, running_server

MATMUL = {
    "ir": example("kernels/matmul"),
    "params": {"M": 24, "K": 64, "N": 192},
    "strategy": "register-tile",
}
SHORT_BENCHMARK = MATMUL | {"benchmark": {"seconds": 0.05}}
# name: (share in percent, route, body, headers, the status of a right answer)
MIX = {
    "transform": (45, "/v1/transform", MATMUL, {}, 200),
    "transform as a job": (10, "/v1/transform", MATMUL, ASYNC, 202),
    "compile": (10, "/v1/compile", SHORT_BENCHMARK, {}, 200),
    "compile as a job": (5, "/v1/compile", SHORT_BENCHMARK, ASYNC, 202),
    "validate": (10, "/v1/strategies/validate", {"strategy": "gemm"}, {}, 200),
    "bad IR": (10, "/v1/compile", MATMUL | {"ir": "func.func @broken("}, {}, 422),
    "bad strategy": (10, "/v1/transform", MATMUL | {"strategy": "steps: [tyle]"}, {}, 422),
}
HEALTH_INTERVAL_S = 0.05
MOST_GROWTH = 1.1


def send(client, name):
    """`answered`, `429`, or what went wrong. A job counts once it has succeeded."""
    _, route, body, headers, wanted = MIX[name]
    try:
        response = client.post(route, json=body, headers=headers)
        if response.status_code == 429:
            return "429"
        if response.status_code != wanted:
            return f"{name}: status {response.status_code}"
        if wanted == 202 and (status := follow(client, response)) != "succeeded":
            return f"{name}: {status}"
    except httpx.HTTPError as error:
        return f"{name}: {error!r}"
    return "answered"


def follow(client, accepted):
    while True:
        status = client.get(accepted.headers["location"]).raise_for_status().json()["status"]
        if status not in ("queued", "running"):
            return status
        time.sleep(0.5)


def seconds_for(client, method, route, body=None):
    started = time.perf_counter()
    client.request(method, route, json=body).raise_for_status()
    return time.perf_counter() - started


def median_alone(client, route, repeats):
    seconds_for(client, "POST", route, MATMUL)
    return statistics.median(seconds_for(client, "POST", route, MATMUL) for _ in range(repeats))


def watch(server, done):
    """Memory counts what lasts: the server with its worker, and the fork server."""
    own = psutil.Process(server.process.pid)
    lasting = [own, *own.children()]
    health, memory = [], []
    while not done.wait(HEALTH_INTERVAL_S):
        health.append(seconds_for(server.client, "GET", "/healthz"))
        memory.append(sum(process.memory_info().rss for process in lasting) / 2**20)
    return health, memory


def load(server, clients, requests):
    shares = [share for share, *_ in MIX.values()]
    names = random.Random(0).choices(list(MIX), shares, k=requests)
    done = threading.Event()
    with ThreadPoolExecutor(clients) as senders, ThreadPoolExecutor(1) as watcher:
        watched = watcher.submit(watch, server, done)
        try:
            outcomes = Counter(senders.map(lambda name: send(server.client, name), names))
        finally:
            done.set()
        return outcomes, *watched.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=20, help="of each lone request")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, running_server(folder) as server:
        transform_s = median_alone(server.client, "/v1/transform", options.repeats)
        compile_s = median_alone(server.client, "/v1/compile", options.repeats)
        started = time.perf_counter()
        outcomes, health, memory = load(server, options.clients, options.requests)
        seconds = time.perf_counter() - started

    # The first quarter is left out: pools and caches fill up during it.
    _, early, _, late = (np.median(quarter) for quarter in np.array_split(memory, 4))
    summary = (
        f"{cpu()} {options.clients} clients sent {options.requests:,} requests in {seconds:.0f} s: "
        f"{', '.join(f'{count:,} {outcome}' for outcome, count in outcomes.items())}. "
        f"Memory was {early:.0f} MiB in the second quarter, and {late:.0f} MiB in the last."
    )
    unanswered = options.requests - outcomes["answered"] - outcomes["429"]
    rows = [
        ("Requests neither answered nor given a 429", unanswered, 0),
        ("Memory, last quarter over second", late / early, MOST_GROWTH),
        ("`/healthz` under load, 99th percentile, ms", np.quantile(health, 0.99) * 1e3, 100),
        ("A lone `/v1/transform`, median, ms", transform_s * 1e3, 150),
        ("A lone `/v1/compile`, median, s", compile_s, 1.5),
    ]
    return report_limits("load", summary, rows)


if __name__ == "__main__":
    sys.exit(main())
