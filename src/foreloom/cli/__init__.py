"""The command line. Each command reads its flags, makes one call of the Python interface, and prints the result."""

import atexit
import gc

from foreloom.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    """Run the program `foreloom`."""
    # Imports make many objects that last as long as the process. Searching them for cycles again and again, and once
    # more at exit, would take a good part of a small job's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # On Windows, Typer would otherwise replace a pattern such as --target 'client*' with the files that match it.
    app(prog_name="foreloom", windows_expand_args=False)
