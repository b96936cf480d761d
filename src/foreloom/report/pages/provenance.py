"""The end of every report: how the table was read, and what repeats the run."""

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import foreloom
from foreloom.api.options.command_line import shell_line
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.table import TableOptions
from foreloom.core.model import Spec
from foreloom.core.panel import Panel
from foreloom.core.storage import digest
from foreloom.models.labels import Labelled
from foreloom.models.registry import describe
from foreloom.report.page import Block, Code, Notes, Section, Terms
from foreloom.report.text import counted
from foreloom.report.timeline import Timeline
from foreloom.tables.panel.builder import encode
from foreloom.tables.rows.rows import Rows
from foreloom.tables.schema.schema import Schema

_LIBRARIES = ("numpy", "pandas", "pyarrow", "torch", "lightgbm", "statsmodels", "numba", "optuna", "chronos")
_PASSING = {"frame", "progress", *ReportOptions.model_fields}
_CLEANING = {
    "zeros": "brief drops to zero were repaired",
    "clip": "outliers were clipped",
    "log": "the target's logarithm was taken",
    "difference": "the target was differenced",
}


def fingerprint(rows: Rows, panel: Panel) -> str:
    """Of the values that a run read. The file's format and the order of its rows do not change it."""
    arrays = {"target": rows.target, "series": rows.series, "ticks": rows.ticks}
    arrays |= {f"issues {i}": each.values for i, each in panel.issues.items()}
    return digest(repr(rows.index.labels), arrays | {str(i): each for i, each in enumerate(panel.columns)})


def read_panel(rows: Rows, schema: Schema) -> Panel:
    """With the rows that have no target yet."""
    return encode(rows, schema, rows.extent(np.ones(len(rows.ticks), dtype=np.bool_))[1])


def source_line(rows: Rows, timeline: Timeline) -> str:
    step = f"steps of {rows.calendar.describe()}" if rows.keys.time else "numbered rows"
    values = counted(int(timeline.panel.observed.sum()), "value")
    return " · ".join(filter(None, [_file_name(rows), f"{values} in {len(rows.index):,} series", step]))


def _file_name(rows: Rows) -> str:
    title = rows.source.title
    return title[1:-1] if title[0] in "'\"" and title[-1] == title[0] else ""


def reading_section(notes: Sequence[str], options: Mapping[str, Any] | None = None) -> Section:
    """`options` are those of a fit, and say how its inputs were cleaned."""
    if options is None:
        return Section("How the data was read", [Notes(notes)])
    gaps = {"carry": "carry the last value forward", "zero": "count as zeros"}.get(options.get("gaps", ""))
    cleaned = ", ".join(text for step, text in _CLEANING.items() if step in options.get("clean", ()))
    cleaning = (
        f"In the models' inputs, gaps {gaps or 'are bridged by a line once they have closed'}, and "
        f"{cleaned or 'nothing else was cleaned'}. Scores are taken on observed values alone."
    )
    return Section("The data and the run", [Notes([*notes, cleaning])])


def given_options(options: TableOptions) -> dict[str, Any]:
    """The options that were given, as a config holds them, less the files that were written."""
    config: dict[str, Any] = {}
    for name, field in type(options).model_fields.items():
        value = getattr(options, name)
        written = isinstance(value, Path) and field.annotation is not Any
        if name in options.model_fields_set - _PASSING and not written:
            config[name] = value
    if models := config.pop("models", None):
        own: dict[str, Any] = {}
        several, names = isinstance(models, tuple), []
        for each in models if several else [models]:
            label, model = (each.label, each.model) if isinstance(each, Labelled) else (None, each)
            name, settings = describe(model) if isinstance(model, Spec) else (model, {})
            names.append(f"{label}={name}" if label else name)
            own |= {f"{label or name}.{key}": value for key, value in settings.items()}
        config |= {"model": names if several else names[0], "set": own | config.get("set", {})}
    return config


def _plain(value: Any) -> Any:
    """For TOML. A path loses its folders, which are no business of the page's readers."""
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return Path(value).name
    return value if isinstance(value, str | int | float) else f"<a {type(value).__name__} given in Python>"


def _as_toml(config: Mapping[str, Any]) -> str:
    """With each list on one line."""
    import tomli_w

    return re.sub(r"(?<=\[)\n *|,\n *(?=\])|(?<=,)\n +(?= )", "", tomli_w.dumps(_plain(config)))


def repeat_section(
    verb: str, config: Mapping[str, Any], rows: Rows, panel: Panel, more: Sequence[Block] = ()
) -> Section:
    files = {name: Path(value) for name, value in config.items() if _names_a_file(name, value)}
    text = _as_toml({name: value for name, value in {**config, **files}.items() if name != "set" or value})
    command = shell_line(["foreloom", verb, _file_name(rows) or "DATA", "--config", "run.toml"])
    loaded = [f"{name} {sys.modules[name].__version__}" for name in _LIBRARIES if name in sys.modules]
    terms = {
        "Seed": str(config.get("seed", 0)) if verb != "inspect" else "",
        "Data fingerprint": f"{fingerprint(rows, panel)} (SHA-256 of the values read)",
        "Versions": ", ".join([f"foreloom {foreloom.__version__}", f"Python {platform.python_version()}", *loaded]),
        "Machine": f"{platform.system()} {platform.machine()}, {counted(os.cpu_count() or 1, 'core')}",
    }
    blocks: list[Block] = [Code("", command), Code("run.toml", text or "# All defaults.", text.count("\n") > 12), *more]
    return Section("Repeat this run", [*blocks, Terms({name: text for name, text in terms.items() if text})])


def _names_a_file(name: str, value: object) -> bool:
    return isinstance(value, str) and (name == "future" or name.endswith("_file"))


def settings_block(title: str, settings: Mapping[str, Any], *, folded: bool = True) -> Code:
    return Code(title, _as_toml({"set": settings}) if settings else "# The defaults.", folded)
