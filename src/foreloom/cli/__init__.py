"""The command line: options in, one call of the Python interface, output out."""

from foreloom.cli import commands, decomposing
from foreloom.cli.app import app

__all__ = ["app", "commands", "decomposing", "main"]


def main() -> None:
    app(prog_name="foreloom")
