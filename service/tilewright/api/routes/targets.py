"""What a request's `target` may be."""

from fastapi import APIRouter

from tilewright import protocol

router = APIRouter(prefix="/v1", tags=["targets"])


@router.get("/targets")
def list_targets() -> list[protocol.TargetInfo]:
    """The CPUs that code can be made for. `host` and `runs_here` speak of this server's machine."""
    return protocol.known_targets()
