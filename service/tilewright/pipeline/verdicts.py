"""Verifies the kernels of one program, and remembers which machine code has passed."""

import functools
import json

from pydantic import BaseModel

from tilewright import targets, workshop
from tilewright.bench.benchmark import Bench
from tilewright.cache.keys import digest
from tilewright.errors import VerificationError
from tilewright.ir.entry import function_type
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.emulation import require_emulable
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import RunRequest, Verification
from tilewright.runtime import AnyKernel
from tilewright.verify.given import specs_of
from tilewright.verify.observation import Runnable
from tilewright.verify.original import Original
from tilewright.verify.sources import check_reading
from tilewright.verify.verifier import Verifier, Workload


class Verdict(BaseModel):
    verification: Verification
    stdout: str
    workload: Workload


class Judge:
    """What all kernels of one program share: the reference's results, and buffers for timing."""

    def __init__(self, transformation: Transformation, request: RunRequest) -> None:
        self._program, self._request = transformation.program, request
        original = Original(
            transformation.original,
            transformation.entry,
            request.threads,
            self._program.weights,
            in_tiles=transformation.schedule.rounds_in_tiles,
        )
        # A kernel that is taken alone has other arguments than the program.
        self.input_names = () if request.kernel else self._program.input_names
        self._inputs = specs_of(request, original.function, self.input_names)
        self.verifier = Verifier(original, self._inputs)
        self.is_on = request.verify
        self.is_emulated = not targets.runs_here(transformation.target)
        type_ = function_type(original.function)
        # A `main` runs once, for what it prints.
        self.is_main = not type_.inputs and not type_.results

    @functools.cached_property
    def bench(self) -> Bench:
        return Bench(self.verifier, targets.named(self._request.target))

    def verify(self, transformation: Transformation, kernel: AnyKernel) -> tuple[Verification, str]:
        """Also returns what the kernel printed."""
        if not self.is_on:
            return Verification(status="off"), ""
        with transformation.phase("verify"):
            key, memos = self._key(kernel), workshop.current()
            if known := memos.recall(key):
                verdict = Verdict.model_validate_json(known)
                self.verifier.workload = verdict.workload
                return verdict.verification, verdict.stdout
            verification, stdout = self.verify_anew(transformation, kernel)
            verdict = Verdict(
                verification=verification, stdout=stdout, workload=self.verifier.workload
            )
            memos.remember(key, verdict.model_dump_json().encode())
            return verification, stdout

    def verify_anew(
        self, transformation: Transformation, kernel: Runnable, *, once: bool = True
    ) -> tuple[Verification, str]:
        """`once` is enough for code that is made of kernels which are each verified."""
        is_for_gpu = transformation.target.gpu is not None
        if is_for_gpu and self.is_emulated:
            require_emulable(self.verifier)
        gap = self._gap_in_reading
        verification, stdout = self._compare(transformation, kernel, once)
        reason = "; ".join(filter(None, [verification.reason, gap])) or None
        executor = "emulated" if self.is_emulated else "device" if is_for_gpu else "native"
        return verification.model_copy(update={"executor": executor, "reason": reason}), stdout

    def _compare(
        self, transformation: Transformation, kernel: Runnable, once: bool
    ) -> tuple[Verification, str]:
        schedule = transformation.schedule
        if not isinstance(schedule, ByKernel):
            return schedule.verify(self.verifier, kernel)
        workshop.current().progress(schedule.share_of_kernels, "checking the whole program")
        try:
            return self.verifier.verify(None, kernel, once=once and schedule.are_verified)
        except VerificationError as error:
            raise VerificationError(
                f"the kernels together do not compute what the program does: {error}\n"
                "this is a bug in Tilewright, not in the request"
            ) from None

    @functools.cached_property
    def _gap_in_reading(self) -> str | None:
        return None if self._request.kernel else check_reading(self._program, self.verifier)

    def _key(self, kernel: AnyKernel) -> str:
        inputs = {position: spec.model_dump_json() for position, spec in self._inputs.items()}
        request = [sorted(inputs.items()), self._request.kernel]
        parts = [self._program.digest, self.verifier.original.entry, request, kernel.digest]
        # A model and its converted text have one digest, but only one is checked as an import.
        parts.append("text" if self._program.source_check is None else "model")
        return f"verdict {digest(json.dumps([*parts, self.is_emulated]))}"


class Judges:
    """For the programs of one request. Strategies may differ in their `ops` or the IR's values."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._known: dict[object, Judge] = {}

    def of(self, transformation: Transformation) -> Judge:
        key = transformation.program_key, transformation.schedule.rounds_in_tiles
        if key not in self._known:
            with transformation.phase("verify"):
                self._known[key] = Judge(transformation, self._request)
        return self._known[key]
