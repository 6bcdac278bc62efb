"""The `tilewright` command."""


def main() -> None:
    from tilewright.cli.app import app

    app(prog_name="tilewright")
