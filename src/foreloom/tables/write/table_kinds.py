"""The kinds of table that foreloom writes, each known by its columns. A table with a column of the user's is theirs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from foreloom.core.file_kinds import FileKind
from foreloom.tables.write.excel import read_own_workbook

_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".xlsx")
TYPESET = (".md", ".tex")
"""The further formats that a table of scores may have."""

_FORECAST_COLUMNS = r"forecast(,\d[\d.e-]*)+"
_TYPESET_SCORES = r"\| Model \|.*\n(\|.*\n)+|\\begin\{tabular\}.*\n\\hline\nModel &.*\n(.*\\.*\n)+\\end\{tabular\}\n"


def _read_back(path: Path, *, header_only: bool) -> pa.Table:
    """Read a file as foreloom would have written it. One that a spreadsheet has saved since raises a `ValueError`."""
    from pyarrow import csv, parquet

    if path.suffix.lower() == ".xlsx":
        return read_own_workbook(path, header_only)
    if path.suffix.lower() == ".parquet":
        return parquet.read_schema(path).empty_table() if header_only else parquet.read_table(path)
    parsing = csv.ParseOptions(newlines_in_values=True)
    with csv.open_csv(path, parse_options=parsing) as reader:
        header = reader.schema.empty_table()
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(header.column_names, pa.string()))
    return header if header_only else csv.read_csv(path, parse_options=parsing, convert_options=as_text)


def _with_header(pattern: str) -> Callable[[Path], bool]:
    """Return a test of whether a table's column names, joined by commas, match a pattern."""
    return lambda path: bool(re.fullmatch(pattern, ",".join(_read_back(path, header_only=True).column_names), re.S))


def _table_kind(description: str, pattern: str) -> FileKind:
    return FileKind(f"{description} as foreloom wrote it", _with_header(pattern), _SUFFIXES)


def _holds_scores(path: Path) -> bool:
    if path.suffix.lower() in TYPESET:
        return bool(re.fullmatch(_TYPESET_SCORES, path.read_text(encoding="utf-8")))
    return _with_header(r"model,(.*,)?mae,(.*,)?mase,.*")(path)


FORECASTS = _table_kind(
    "a forecast", rf"(?!.*,cutoff,actual,).*,({_FORECAST_COLUMNS}(,above -?[\d.]+)*(,spread)?|sample,forecast)"
)
BACKTEST_FORECASTS = _table_kind("a backtest's table", rf".*,cutoff,actual,{_FORECAST_COLUMNS}")
TRIALS = _table_kind("a table of trials", r"trial,outcome,loss,.*,reason")
SERIES = _table_kind("a table of series", r".*,longest_gap,outliers,mean,deviation")
COMPONENTS = _table_kind("a table of components", r".*,(whole|causal)_residue")
EXPLANATION = _table_kind(
    "a table of explain",
    r"input,role,importance,.*,group|lag,influence|step,position,weight|.*,p10,p50,p90|.*,threshold,unusual",
)
SCORES = FileKind("a table of scores as foreloom wrote it", _holds_scores, (*_SUFFIXES, *TYPESET))


def blank_plan(template: pa.Table, known: list[str]) -> FileKind:
    """Return the kind of file that this future table may replace: one in which the user has filled in nothing.

    `known` names the columns to fill in. A value that the template has in the same row came from the data.
    """

    def holds(path: Path) -> bool:
        old = _read_back(path, header_only=False)
        if not set(old.column_names) <= set(template.column_names) or not set(known) <= set(old.column_names):
            return False
        filled = [row for row in old.to_pylist() if any(row[name] not in (None, "") for name in known)]
        given = set(map(_comparable, template.select(old.column_names).to_pylist())) if filled else set()
        return all(_comparable(row) in given for row in filled)

    return FileKind("a future table that is still to be filled in", holds, _SUFFIXES)


def _comparable(row: dict[str, Any]) -> tuple[Any, ...]:
    """Return a row's cells in a form that does not depend on the format that they were written in."""

    def plain(cell: object) -> object:
        text = "" if cell is None else str(cell).strip()
        try:
            return float(text)
        except ValueError:
            return re.sub(r"( 00:00:00)?([+-]\d\d:\d\d)?$", "", text)

    return tuple(map(plain, row.values()))
