"""A function that is compiled for a GPU, as a value that can be stored and sent."""

from pydantic import BaseModel, ConfigDict

from tilewright.backends.cuda import ptx
from tilewright.backends.llvm.side_tables import Datum
from tilewright.cuda.plan import Plan
from tilewright.protocol import Advice, LaunchReport
from tilewright.targets import Target


class DeviceCode(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    target: Target
    # It has one module, and nothing in `init`.
    plan: Plan
    # What each piece of kept memory starts out as.
    data: list[Datum]
    # Before LLVM's passes. This is what the emulation runs.
    llvm_source: str
    launches: list[LaunchReport]
    advice: list[Advice]

    @property
    def llvm(self) -> str:
        return str(ptx.optimized(self.llvm_source, self.target))

    @property
    def asm(self) -> str:
        return "".join(self.plan.modules.values())
