"""A table of scores as a file: the usual formats, or Markdown or LaTeX to paste into a paper."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from foreloom.core.storage import replacing
from foreloom.tables.write.files import write_table
from foreloom.tables.write.table_kinds import TYPESET

_HEADINGS = {
    "mae": "MAE", "rmse": "RMSE", "mse": "MSE", "nmae": "nMAE", "nrmse": "nRMSE", "mape": "MAPE", "r2": "R²",
    "mase": "MASE", "sql": "SQL", "crps": "CRPS", "energy": "Energy", "variogram": "Variogram",
    "coverage": "Coverage",
}  # fmt: skip
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
          ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "²": "$^2$", "±": r"$\pm$",
          **{mark: f"\\{mark}" for mark in "&%$#_{}"}}  # fmt: skip


def write_scores(table: pa.Table, path: Path, metric: str | None = None) -> None:
    """Write a table of scores in the format that the path's suffix names.

    A typeset table has the main scores and `metric`, each as mean ± deviation over seeds, with the best in bold.
    """
    if (suffix := path.suffix.lower()) not in TYPESET:
        return write_table(table, path)
    headings = _HEADINGS | ({metric: metric.upper()} if metric and metric not in _HEADINGS else {})
    escape, bold = (_markdown, "**{}**") if suffix == ".md" else (_latex, r"\textbf{{{}}}")
    columns = [["Model", *map(escape, table["model"].to_pylist())]]
    periods = table["period"].to_pylist() if "period" in table.column_names else []
    parts = [table.filter([each == period for each in periods]) for period in dict.fromkeys(periods)] or [table]
    if periods:
        columns.append(["Period", *map(escape, periods)])
    for name, heading in headings.items():
        if name in table.column_names and table[name].null_count < len(table):
            columns.append([escape(heading), *(cell for part in parts for cell in _cells(part, name, escape, bold))])
    header, *body = zip(*columns, strict=True)
    if suffix == ".md":
        lines = [f"| {' | '.join(row)} |" for row in (header, [":--"] + ["--:"] * (len(header) - 1), *body)]
    else:
        top, *rest = (" & ".join(row) + r" \\" for row in (header, *body))
        opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
        lines = [opening, r"\hline", top, r"\hline", *rest, r"\hline", r"\end{tabular}"]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _cells(table: pa.Table, name: str, escape: Callable[[str], str], bold: str) -> list[str]:
    """Return one score's cells, with as many decimals as give the smallest four digits, or three for a share."""
    values, given = table[name].to_pylist(), table[name].drop_null().to_pylist()
    spreads = table[f"{name}_std"].to_pylist() if f"{name}_std" in table.column_names else [None] * len(values)
    smallest = min((abs(value) for value in given if value), default=1.0)
    decimals = 3 if name in ("r2", "coverage") else min(max(3 - math.floor(math.log10(smallest)), 0), 12)
    best = None if name == "coverage" else max(given, default=0) if name == "r2" else min(given, default=0)
    cells = []
    for value, spread in zip(values, spreads, strict=True):
        text = (
            "" if value is None else escape(f"{value:.{decimals}f}" + (f" ± {spread:.{decimals}f}" if spread else ""))
        )
        cells.append(bold.format(text) if text and value == best else text)
    return cells


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]&~$]", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()))
