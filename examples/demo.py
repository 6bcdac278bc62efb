"""Starts the service, posts a matmul over HTTP, and prints the transformed IR and its benchmark."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

PROGRAM = Path(__file__).parent / "kernels/matmul.mlir"
PARAMS = {"M": 24, "K": 64, "N": 192}
STRATEGY = "register-tile"


@contextmanager
def service() -> Iterator[str]:
    """The URL of a private server, on a free port and with an empty queue."""
    command = [sys.executable, "-m", "tilewright", "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as data_dir:
        environment = os.environ | {
            "TILEWRIGHT_DATA_DIR": data_dir,
            "TILEWRIGHT_DATABASE_URL": "",
            "TILEWRIGHT_API_KEYS": "",
            "TILEWRIGHT_EMBEDDED_WORKER": "true",
            "TILEWRIGHT_LOG_LEVEL": "INFO",
        }
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                yield wait_for_url(server.stderr)
            finally:
                server.terminate()
                server.communicate()


def wait_for_url(log: Iterator[str]) -> str:
    earlier = []
    for line in log:
        if '"server ready"' in line:
            return json.loads(line)["url"]
        earlier.append(line)
    sys.exit("The service did not start:\n" + "".join(earlier))


def show(result: dict) -> None:
    benchmark, verification = result["benchmark"], result["verification"]
    print(result["ir"])
    print(f"Verification: {verification['status']}, against {verification['reference']}")
    print(f"Time:         {benchmark['median_s'] * 1e6:.2f} us on {result['machine']['cpu']}")
    print(f"Speed:        {benchmark['gflops']:.1f} GFLOP/s")
    for baseline, speedup in benchmark["speedup"].items():
        if speedup is not None:
            print(f"Speedup:      {speedup:.2f} x {baseline}")


def main() -> None:
    print("Starting the service...", flush=True)
    with service() as url:
        print(f"POST {url}/v1/compile: {PROGRAM.name}, {PARAMS}, {STRATEGY}\n", flush=True)
        request = {"ir": PROGRAM.read_text(), "params": PARAMS, "strategy": STRATEGY}
        response = httpx.post(f"{url}/v1/compile", json=request, timeout=None, trust_env=False)
        if response.is_error:
            sys.exit(response.json()["detail"])
        show(response.json())


if __name__ == "__main__":
    main()
