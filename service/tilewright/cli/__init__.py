"""The `tilewright` command."""

import io
import sys

from tilewright.cli.app import app
from tilewright.cli.status import stop_in_order_on_signals


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For `µs` where the locale is ASCII.
    stop_in_order_on_signals()
    app(prog_name="tilewright")
