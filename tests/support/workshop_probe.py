"""Stands in for the compiler in a fork server, and uses its workshop as a request says."""

import json
from pathlib import Path

from tests.support.tasks import FUNCTION
from tilewright import workshop
from tilewright.jobs.sandbox.channel import TASK
from tilewright.jobs.workshop_client import WorkshopClient, serve_task


def prepare():
    pass


def serve(channel):
    action, argument = channel.receive()
    if action.startswith(TASK):
        return serve_task(channel, argument)
    try:
        outcome = ACTIONS[action](WorkshopClient(channel), *json.loads(argument))
    except Exception as error:
        outcome = {
            "kind": type(error).__name__,
            "text": str(error),
            "task": workshop.failed_task(error),
        }
    return channel.send("result", json.dumps(outcome))


def run(workshop, *tasks, function=FUNCTION):
    replies = {}
    for position, reply in workshop.run(function, [task.encode() for task in tasks]):
        replies[position] = reply.decode()
        workshop.progress(len(replies) / len(tasks), tasks[position])
    return [replies[position] for position in range(len(tasks))]


def run_within_a_run(workshop):
    outer = workshop.run(FUNCTION, [b"a", b"b", b"c"])
    return sorted(reply.decode()[-1] + run(workshop, "x")[0][-1] for _, reply in outer)


def recall(workshop, key):
    value = workshop.recall(key)
    return None if value is None else value.decode()


ACTIONS = {
    "run": run,
    "nest": run_within_a_run,
    "unlisted": lambda workshop: run(workshop, "a", function="builtins:bytes"),
    "recall": recall,
    "remember": lambda workshop, key, value: workshop.remember(key, value.encode()),
    "read": lambda _, path: Path(path).read_bytes().hex(),
    "write": lambda _, path: Path(path).write_text("changed"),
}
