"""The command line: options in, one call of the Python interface, output out."""

from foreloom.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    # On Windows, Typer would otherwise replace a pattern such as --target 'client*' with the files that match it.
    app(prog_name="foreloom", windows_expand_args=False)
