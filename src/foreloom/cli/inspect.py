"""The command `inspect`."""

import sys
from pathlib import Path
from typing import Any

import foreloom
from foreloom.cli.options import (
    REPORT,
    TABLE,
    Data,
    keywords,
    option,
    taking,
)
from foreloom.cli.terminal import session

_IN_ASCII = str.maketrans("▁▂▃▄▅▆▇█", "__..::##") | {ord("σ"): " sd", ord("…"): "..."}


@taking(
    TABLE,
    {
        "horizon": option(str, "N", "For the suggested command. Default: one season."),
        "out": option(Path, "FILE", "Write each series' span, gaps and outliers here."),
        "figure": option(Path, "FILE", "Draw the series, its distribution and autocorrelation: .png, .svg or .pdf."),
    },
    REPORT,
)
def inspect(data: Data, **options: Any) -> None:
    """Show how a table is read.

    It also describes the target, and suggests a forecast command.
    """
    with session():
        report = repr(foreloom.inspect(data, **keywords(options)))
    if not (encoding := sys.stdout.encoding or "utf-8").lower().startswith("utf"):
        report = report.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    print(report)
