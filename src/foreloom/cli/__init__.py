"""The command line: options in, one call of the Python interface, output out."""

from foreloom.cli import commands, decomposing, explaining, inspecting, tuning
from foreloom.cli.app import app

__all__ = ["app", "commands", "decomposing", "explaining", "inspecting", "main", "tuning"]


def main() -> None:
    app(prog_name="foreloom")
