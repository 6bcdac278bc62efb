"""From a request's `target` to a `Target`."""

from tilewright.errors import InputError, suggestion
from tilewright.targets.cpus import NAMED
from tilewright.targets.detection import host
from tilewright.targets.target import Target

HOST = "host"


def named(name: str) -> Target:
    if name == HOST:
        return host()
    if name not in NAMED:
        hint = suggestion(name, [HOST, *NAMED])
        raise InputError.at("request", f"there is no target `{name[:100]}`\n{hint}")
    return NAMED[name]


def runs_here(target: Target) -> bool:
    return host().can_run(target)


def require_runnable(target: Target) -> None:
    if runs_here(target):
        return
    lacking = ", ".join(name for name in target.features if not host().has(name))
    is_alike = target.architecture == host().architecture
    reason = f"lacks {lacking}" if is_alike else f"is {host().architecture}"
    hint = "use `transform` for its assembly, or `export` with `--no-verify`"
    message = f"code for `{target.cpu}` cannot run on this machine, which {reason}"
    raise InputError.at("request", f"{message}\n{hint}")
