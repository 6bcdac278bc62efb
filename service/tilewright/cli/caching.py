"""`tilewright cache`."""

from pydantic_core import to_json

from tilewright.cache.store import Store
from tilewright.cli import terminal
from tilewright.cli.figures import byte_size
from tilewright.cli.status import Status
from tilewright.errors import InputError


def info(as_json: bool) -> Status:
    store = Store.configured()
    sizes = [entry.size for entry in store.entries()]
    if as_json:
        facts = {"entries": len(sizes), "bytes": sum(sizes), "max_bytes": store.most_bytes}
        terminal.write(to_json({"folder": terminal.printable(str(store.folder))} | facts).decode())
        return Status.OK
    size = f"{byte_size(sum(sizes))} of at most {byte_size(store.most_bytes)}"
    rows = [("folder", str(store.folder)), ("entries", str(len(sizes))), ("size", size)]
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
