"""An error as RFC 9457 `application/problem+json`."""

from typing import Self

from pydantic import BaseModel, Field

from tilewright.errors import Diagnostic, InputError, VerificationError

PROBLEM_TYPE_PREFIX = "urn:tilewright:problem:"


class Problem(BaseModel):
    type: str = Field("about:blank", description="Names the kind of error.")
    title: str
    status: int = Field(description="The HTTP status.")
    detail: str
    diagnostics: list[Diagnostic] = Field([], description="Lines count in the user's own text.")

    @classmethod
    def of(cls, error: Exception, names: dict[str, str] | None = None) -> Self:
        """Bad input is a 422. Any other error is our bug, and a 500."""
        if isinstance(error, InputError):
            return cls(
                type=PROBLEM_TYPE_PREFIX + "bad-input",
                title="Bad input",
                status=422,
                detail="\n".join(diagnostic.render(names) for diagnostic in error.diagnostics),
                diagnostics=error.diagnostics,
            )
        if isinstance(error, VerificationError):
            kind, title = "verification-failed", "Verification failed"
        else:
            kind, title = "internal-error", "Internal error"
        detail = str(error) or type(error).__name__
        return cls(type=PROBLEM_TYPE_PREFIX + kind, title=title, status=500, detail=detail)
