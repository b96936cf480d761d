"""The command line. Each command reads its flags, makes one call of the Python interface, and prints the result."""

from foreloom.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    """Run the program `foreloom`."""
    # On Windows, Typer would otherwise replace a pattern such as --target 'client*' with the files that match it.
    app(prog_name="foreloom", windows_expand_args=False)
