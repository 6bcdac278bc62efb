"""Runs the wheel's passes, which crash on some models, where that does no harm."""

from tilewright.frontends.text import trial


class PassError(Exception):
    pass


def run(passes: str, **module: str) -> str:
    """`module` is its `text` or its `bytecode`. Returns the text with locations."""
    job = {"passes": passes, **module}
    answer = trial.answer(job)
    if answer is None:
        raise PassError("MLIR crashed on it")
    if "fault" in answer:
        raise PassError(answer["fault"])
    return str(answer["text"])
