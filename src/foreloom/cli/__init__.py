"""The command line: options in, one call of the Python interface, output out."""

from foreloom.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="foreloom")
