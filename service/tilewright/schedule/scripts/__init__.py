"""Scripts in MLIR's transform dialect, run by MLIR's own interpreter."""

from tilewright.schedule.scripts.reading import ParsedScript, ScriptOp, parse_script
from tilewright.schedule.scripts.running import run_script

__all__ = ["ParsedScript", "ScriptOp", "parse_script", "run_script"]
