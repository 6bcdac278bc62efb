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


def require_timeable(target: Target) -> None:
    """Code that cannot run here is emulated, and the time of that would mean nothing."""
    if runs_here(target):
        return
    lacking = ", ".join(name for name in target.features if not host().has(name))
    is_alike = target.architecture == host().architecture
    reason = f"lacks {lacking}" if is_alike else f"is {host().architecture}"
    hint = "leave `target` out, or send the work to a machine with that CPU"
    message = f"code for `{target.cpu}` cannot be timed on this machine, which {reason}"
    raise InputError.at("request", f"{message}\n{hint}")
