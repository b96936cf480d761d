"""The command line: options in, one call of the Python interface, output out."""

from foreloom.cli.commands import app


def main() -> None:
    app(prog_name="foreloom")
