"""The end of every page: how the table was read, and what repeats the run."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import foreloom
from foreloom.core.panel import Panel
from foreloom.core.storage import digest
from foreloom.report.command_line import as_flag, shell_line
from foreloom.report.page import Block, Code, Notes, Report, Section, Summary, Terms
from foreloom.report.text import counted
from foreloom.tables.panel.builder import encode
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema

_LIBRARIES = ("numpy", "pandas", "pyarrow", "torch", "lightgbm", "statsmodels", "numba", "optuna", "chronos")
_GAPS = {"carry": "carry the last value forward", "zero": "count as zeros"}
_CLEANING = {
    "zeros": "brief drops to zero were repaired",
    "clip": "outliers were clipped",
    "log": "the target's logarithm was taken",
    "difference": "the target was differenced",
}


@dataclass(frozen=True, eq=False)
class Provenance:
    """What a run read and was told, and what it said about that."""

    verb: str
    """The command that repeats the run."""
    config: Mapping[str, Any]
    """The options that repeat the run, as a config file holds them."""
    rows: Rows
    panel: Panel
    """The inputs that the run read, for its fingerprint."""
    notes: Sequence[str]

    def report(self, summary: Summary, sections: Sequence[Section], settings: Sequence[Block] = ()) -> Report:
        """Return a page of these sections, which ends with how to repeat the run and with any `settings` blocks."""
        rows = self.rows.as_read
        step = f"steps of {rows.calendar.describe()}" if rows.keys.time else "numbered rows"
        values = f"{counted(int(rows.observed.sum()), 'value')} in {len(rows.index):,} series"
        source = " · ".join(filter(None, [self._file_name, values, step]))
        return Report(summary, source, [*sections, self._repeat_section(settings)])

    def fit_section(self, clean: Sequence[str]) -> Section:
        """Return the notes of a run that fitted models, and a line on how their inputs were cleaned."""
        gaps = _GAPS.get(str(self.rows.reading.gaps), "are bridged by a line once they have closed")
        cleaned = ", ".join(text for step, text in _CLEANING.items() if step in clean) or "nothing else was cleaned"
        cleaning = f"In the models' inputs, gaps {gaps}, and {cleaned}. Scores are taken on observed values alone."
        return Section("The data and the run", [Notes([*self.notes, cleaning])])

    @property
    def _file_name(self) -> str:
        title = self.rows.source.title
        return title[1:-1] if title[0] in "'\"" and title[-1] == title[0] else ""

    def _fingerprint(self) -> str:
        """Return a checksum of the values read. The file's format and the order of its rows do not change it."""
        rows, panel = self.rows.as_read, self.panel
        arrays = {"target": rows.target, "series": rows.series, "ticks": rows.ticks}
        arrays |= {f"issues {i}": each.values for i, each in panel.issues.items()}
        return digest(repr(rows.index.labels), arrays | {str(i): each for i, each in enumerate(panel.columns)})

    def _repeat_section(self, settings: Sequence[Block]) -> Section:
        files = {name: Path(value) for name, value in self.config.items() if _names_a_file(name, value)}
        text = _as_toml({name: value for name, value in {**self.config, **files}.items() if name != "set" or value})
        command = shell_line(["foreloom", self.verb, self._file_name or "DATA", as_flag("config"), "run.toml"])
        loaded = [f"{name} {sys.modules[name].__version__}" for name in _LIBRARIES if name in sys.modules]
        terms = {} if self.verb == "inspect" else {"Seed": str(self.config.get("seed", 0))}
        terms |= {
            "Data fingerprint": f"{self._fingerprint()} (SHA-256 of the values read)",
            "Versions": ", ".join([f"foreloom {foreloom.__version__}", f"Python {platform.python_version()}", *loaded]),
            "Machine": f"{platform.system()} {platform.machine()}, {counted(os.cpu_count() or 1, 'core')}",
        }
        config = Code("run.toml", text or "# All defaults.", text.count("\n") > 12)
        return Section("Repeat this run", [Code("", command), config, *settings, Terms(terms)])


def panel_read(rows: Rows, schema: Schema) -> Panel:
    """Return the panel of a table, with the rows at its end that have no target yet."""
    return encode(rows, schema, rows.extent(np.ones(len(rows.ticks), dtype=np.bool_))[1])


def settings_block(title: str, settings: Mapping[str, Any], *, folded: bool = True) -> Code:
    """Return a model's settings as the lines of a config file."""
    return Code(title, _as_toml({"set": settings}) if settings else "# The defaults.", folded)


def _names_a_file(name: str, value: object) -> bool:
    return isinstance(value, str) and (name == "future" or name.endswith("_file"))


def _plain(value: Any) -> Any:
    """Return a value as TOML can hold it. A path loses its folders, which are no business of the page's readers."""
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return Path(value).name
    return value if isinstance(value, str | int | float) else f"<a {type(value).__name__} given in Python>"


def _as_toml(config: Mapping[str, Any]) -> str:
    """Return a config as TOML, with each list on one line."""
    import tomli_w

    return re.sub(r"(?<=\[)\n *|,\n *(?=\])|(?<=,)\n +(?= )", "", tomli_w.dumps(_plain(config)))
