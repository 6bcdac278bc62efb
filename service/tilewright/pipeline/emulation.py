"""How much work the emulation of a GPU takes on."""

from tilewright.errors import UnverifiedError
from tilewright.settings import limits
from tilewright.verify.verifier import Verifier


def require_emulable(verifier: Verifier) -> None:
    """Emulation runs every thread of every block, in two orders, for each case."""
    operations = sum((verifier.workload.operations or {}).values())
    if operations > limits().max_emulated_operations:
        raise UnverifiedError.because(
            f"this machine has no such GPU, and to emulate {operations:.2g} operations is past "
            f"{limits().describe('max_emulated_operations')}",
            "check the same strategy at smaller sizes, or on a machine with that GPU",
        )
