"""From a request's `target` to a `Target`."""

from tilewright.errors import InputError, suggestion
from tilewright.targets.cpus import NAMED
from tilewright.targets.detection import host
from tilewright.targets.gpus import GPUS
from tilewright.targets.target import Target

HOST = "host"


def named(name: str) -> Target:
    if name == HOST:
        return host()
    if name in GPUS:
        return GPUS[name]
    if name not in NAMED:
        hint = suggestion(name, [HOST, *NAMED, *GPUS])
        raise InputError.at("request", f"there is no target `{name[:100]}`\n{hint}")
    return NAMED[name]


def runs_here(target: Target) -> bool:
    if target.gpu is None:
        return host().can_run(target)
    from tilewright import cuda  # Deferred: reading a strategy needs no NumPy.

    card = cuda.find_card()
    return card is not None and card.can_run(target.gpu.capability, target.gpu.shared_bytes)


def require_timeable(target: Target) -> None:
    """Code that cannot run here is emulated, and the time of that would mean nothing."""
    if runs_here(target):
        return
    if target.gpu:
        message = f"code for `{target.name}` cannot be timed on this machine, which has no such GPU"
        raise InputError.at("request", f"{message}\nsend the work to a machine that has one")
    lacking = ", ".join(name for name in target.features if not host().has(name))
    is_alike = target.architecture == host().architecture
    reason = f"lacks {lacking}" if is_alike else f"is {host().architecture}"
    hint = "leave `target` out, or send the work to a machine with that CPU"
    message = f"code for `{target.cpu}` cannot be timed on this machine, which {reason}"
    raise InputError.at("request", f"{message}\n{hint}")
