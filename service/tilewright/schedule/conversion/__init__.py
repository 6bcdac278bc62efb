"""Steps as a script in MLIR's transform dialect, and a script as steps."""

from tilewright.schedule.conversion.outcome import Converted, Setting
from tilewright.schedule.conversion.to_script import to_script
from tilewright.schedule.conversion.to_steps import to_steps

__all__ = ["Converted", "Setting", "to_script", "to_steps"]
