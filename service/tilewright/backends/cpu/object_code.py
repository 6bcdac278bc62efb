"""A compiled function as a value, which can be stored and sent to another process."""

from pydantic import BaseModel, ConfigDict

from tilewright.backends.cpu.signature import Signature
from tilewright.backends.llvm import codegen
from tilewright.backends.llvm.side_tables import Datum, Fault, Printout
from tilewright.targets import Target


class ObjectCode(BaseModel):
    """`model_dump_json` and `model_validate_json` keep all of it."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    target: Target
    # It defines one symbol, `entry.ENTRY`.
    object_file: bytes
    signature: Signature
    # The functions that it calls and does not define.
    imports: tuple[str, ...]
    # By the symbols that it expects them under.
    data: dict[str, Datum]
    # A status is a position in this list, plus 1.
    faults: tuple[Fault, ...]
    printouts: tuple[Printout, ...]
    # The lines of the transfers that go element by element, with their lanes' distance.
    strided_accesses: tuple[tuple[int | None, int | None], ...]
    # Before LLVM's passes.
    llvm_source: str

    @property
    def weights(self) -> list[str]:
        """The names of those that it needs when it is loaded."""
        return [datum.weight for datum in self.data.values() if datum.weight is not None]

    @property
    def llvm(self) -> str:
        return str(codegen.optimized(self.llvm_source, self.target))

    @property
    def asm(self) -> str:
        """Takes as long as the compilation did."""
        module = codegen.optimized(self.llvm_source, self.target)
        return str(codegen.machine(self.target).emit_assembly(module))
