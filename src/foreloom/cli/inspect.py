"""The command `inspect`."""

import sys
from typing import Any

import foreloom
from foreloom.cli.options import Data, keywords, with_flags
from foreloom.cli.terminal import session

_IN_ASCII = str.maketrans("▁▂▃▄▅▆▇█", "__..::##") | {ord("σ"): " sd", ord("…"): "..."}


@with_flags
def inspect(data: Data, **options: Any) -> None:
    """Show how a table is read.

    It also describes the target, and suggests a forecast command.
    """
    with session():
        report = repr(foreloom.inspect(data, **keywords(options)))
    if not (encoding := sys.stdout.encoding or "utf-8").lower().startswith("utf"):
        report = report.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    print(report)
