"""The `tilewright` command."""

import io
import sys

from tilewright.cli.app import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For `µs` where the locale is ASCII.
    app(prog_name="tilewright")
