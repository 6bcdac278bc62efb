"""`tilewright cache`."""

from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from tilewright import workshop
from tilewright.cache.store import Store
from tilewright.cli import outputs, terminal
from tilewright.cli.figures import byte_size, count
from tilewright.cli.outputs import Output
from tilewright.cli.status import Status
from tilewright.errors import InputError
from tilewright.user_files import read_file
from tilewright.workshop import winners
from tilewright.workshop.winners import Winners


def info(as_json: bool) -> Status:
    store = Store.configured()
    sizes = [entry.size for entry in store.entries()]
    if as_json:
        facts = {"entries": len(sizes), "bytes": sum(sizes), "max_bytes": store.most_bytes}
        terminal.write(to_json({"folder": terminal.printable(str(store.folder))} | facts).decode())
        return Status.OK
    size = f"{byte_size(sum(sizes))} of at most {byte_size(store.most_bytes)}"
    rows = [("folder", str(store.folder)), ("entries", str(len(sizes))), ("size", size)]
    rows.append(("tuned", count(len(winners.recall(workshop.current())), "kernel")))
    if fault := store.fault():
        rows.append(("fault", f"nothing can be kept there: {fault}"))
    terminal.print_table((terminal.text(label, terminal.QUIET), value) for label, value in rows)
    return Status.OK


def clear() -> Status:
    store = Store.configured()
    size = sum(entry.size for entry in store.entries())
    try:
        store.clear()
    except OSError as error:
        raise InputError.at("request", f"cannot clear {store.folder}: {error.strerror}") from None
    terminal.say(f"removed {byte_size(size)} from {store.folder}")
    return Status.OK


def export(path: Path) -> Status:
    output = Output(path, "cache export", rb'\{\s+"version": \d+,\s+"winners"')
    outputs.check([output], [])
    if not (known := winners.recall(workshop.current())):
        raise InputError.at("request", "no tuned steps are remembered\nrun `tune` on a model first")
    outputs.write({output: Winners(winners=known).model_dump_json(indent=2) + "\n"})
    terminal.say(f"wrote the steps of {count(len(known), 'kernel')} to {path}")
    return Status.OK


def import_(path: Path) -> Status:
    try:
        new = Winners.model_validate_json(read_file(path)).winners
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError.at("request", f"{path} is no file of `cache export`: {cause}") from None
    winners.remember(workshop.current(), new)
    if missing := new.keys() - winners.recall(workshop.current()).keys():
        cause = Store.configured().fault() or "the cache has no room for them"
        raise InputError.at("request", f"{count(len(missing), 'kernel')} cannot be kept: {cause}")
    terminal.say(f"`auto` now has tuned steps for these {count(len(new), 'kernel')}")
    return Status.OK
