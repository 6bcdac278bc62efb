"""The list of targets."""

from pydantic import BaseModel, Field

from tilewright import targets


class TargetInfo(BaseModel):
    name: str = Field(description="The value of `target`.")
    cpu: str
    architecture: str
    features: list[str] = Field(description="The instruction sets that code may use.")
    lanes: int = Field(description="f32 lanes in a vector register.")
    vector_registers: int
    runs_here: bool = Field(description="If not, its code is verified by emulation and not timed.")


def known_targets() -> list[TargetInfo]:
    return [
        TargetInfo(
            name=name,
            cpu=target.cpu,
            architecture=target.architecture,
            features=list(target.features),
            lanes=target.lanes,
            vector_registers=target.vector_registers,
            runs_here=targets.runs_here(target),
        )
        for name, target in {targets.HOST: targets.host(), **targets.NAMED, **targets.GPUS}.items()
    ]
