"""The ways in which an evaluation ends without a result."""

from iree.compiler import ir


class ProgramError(Exception):
    """The program does what no program may, on these arguments."""

    def __init__(self, op: ir.Operation, message: str) -> None:
        super().__init__(message)
        self.op = op


class UnsupportedError(Exception):
    """The reference cannot evaluate this program, for the reason given."""


class TooSlowError(UnsupportedError):
    def __init__(self, operations: float, excess: float = 1) -> None:
        super().__init__("its loops are too long")
        # A lower estimate of the program's arithmetic.
        self.operations = operations
        # How many times the allowed effort it would take.
        self.excess = excess
