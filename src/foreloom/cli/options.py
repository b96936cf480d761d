"""Options that several commands share. An option left out is None, so that a config file can supply it."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from foreloom.core.errors import SettingError


def option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, show_default=False)]


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A CSV, Excel, Parquet, JSON or .tsf file, packed or not; - for stdin.", show_default=False
    ),
]
Saved = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by --save.", show_default=False)]

OUTPUT = {"out": option(Path, "FILE", "Write the forecasts here: .csv, .csv.gz, .parquet or .xlsx.")}
READING = {
    "static_file": option(Path, "FILE", "A table of each series' attributes, joined on the ids."),
    "sheet": option(str, "NAME", "A workbook's sheet, a zip's file or a JSON key, by name or by number from 1."),
    "encoding": option(str, "NAME", "Such as gbk, cp1251 or shift-jis. Found if not given."),
    "separator": option(str, "CHAR", "What parts a text file's cells, such as ';' or tab. Found if not given."),
    "header": Annotated[bool | None, typer.Option("--header/--no-header", help="Whether a row names the columns.")],
    "decimal": option(str, "MARK", "'.' or ',', where numbers such as 1.234 leave it open."),
    "missing": option(list[str], "[COL=]VALUE", "A number or word that means no reading. Repeats. none: no codes."),
    "date_order": option(str, "ORDER", "dmy, mdy or ymd, where the dates leave it open."),
    "duplicates": option(str, "HOW", "For rows of one time: their mean, sum or last, drop identical ones, or spread."),
    "resumed": option(list[str], "TIME", "The rows really go on at this time, after a long gap. Repeats."),
}
"""What a saved model can be told afresh about a later file."""
FUTURE = {
    "future": option(Path, "FILE", "Times and known columns of the steps to forecast; ids and scenario if wanted.")
}
FUTURE |= READING
ORIGIN = {
    "origin": option(str, "TIME", "When the forecast is issued: a time, a time of day, or now. It sees earlier rows.")
}
ISSUING = {
    **ORIGIN,
    "max_age": option(str, "N", "Refuse data that ends more steps, or longer (2h), before the origin or now."),
    "known_file": option(Path, "FILE", "A second table of known columns, joined on time at any step or zone."),
    "total": option(list[str], "BY", "Give sums: by day, week, month, quarter or year; by a column; or all. Repeats."),
}
SCORES = {"scores": option(Path, "FILE", "Write the scores here: .csv, .xlsx, .md or .tex.")}
DEVICE = {"device": option(str, "NAME", "auto (a CUDA GPU if there is one), cpu, cuda:1, ...")}
TABLE = {
    "target": option(list[str], "COL", "The column to forecast. Repeat for one series each; '*' for all."),
    "time": option(
        list[str], "COL", "The time column. Found if not given. Repeat for a date and an hour. none: row order."
    ),
    "id": option(list[str], "COL", "The column that tells series apart. Repeat for a compound key."),
    "known": option(list[str], "COL", "An input known in advance. Repeats."),
    "past": option(list[str], "COL", 'A past-only input. Repeats. Default: other number columns; "" for none.'),
    "static": option(list[str], "COL", "An input that is constant in each series. Repeats."),
    "categorical": option(list[str], "COL", "An input whose numbers are codes. Repeats."),
    "open": option(str, "COL", "A 1/0 column. Closed and absent rows are not learned or scored, and forecast as 0."),
    **READING,
    "time_format": option(str, "KIND", "What a time's numbers are: number, digits, excel, epoch-s, iso-weeks, ..."),
    "timezone": option(str, "ZONE", "The zone of the times, such as Europe/Berlin."),
    "aggregate": option(str, "HOW", "Resample to --freq by the mean, sum, last, min or max."),
    "gaps": option(str, "HOW", "interpolate (default), carry, or zero where absent rows mean none."),
    "closed": option(str, "PLACE", "An exchange (XNYS) or country whose holidays have no rows, or none."),
    "freq": option(str, "STEP", "The step, such as 15min, 1h, 1d, B, 1w or 1mo. Inferred if not given."),
    "holidays": option(str, "COUNTRY", "Add the public holidays of, say, US or DE-BY as inputs."),
    "season": option(str, "N[,N]", "Seasonal periods, in steps or as 1d,1w. Default: from the step."),
    "config": option(Path, "FILE", "A TOML file of options. Those given here win."),
}
TASK = {
    "horizon": option(str, "N", "How many steps to forecast, or how long (1d, 6w). 0: regression. Required."),
    "gap": option(str, "N", "Steps, or a duration (14h), between the origin and the first that is delivered."),
    **TABLE,
    **ISSUING,
    "issued": option(str, "COL", "The known file's column of issue times. Only issues up to a cutoff are used."),
    "known_timezone": option(
        str, "ZONE", "The zone of the known file's times, if they name none. Default: the data's."
    ),
    "min": option(float, "VALUE", "The lowest value that a forecast or quantile may take."),
    "max": option(float, "VALUE", "The highest. Errors are then also given as a share of it."),
    "metric": option(str, "NAME", "What auto and tune minimise: mae, rmse, mape, wape, mase, rmsse, sql, wql, ..."),
    "quantiles": option(str, "Q,Q", "The quantiles to forecast. Default: 0.1,0.5,0.9."),
    "point": option(str, "KIND", "What the forecast column holds: median (default) or mean."),
    "lookback": option(str, "N", "How many past steps a model reads, or how long. Default: from the data."),
    "clean": option(list[str], "STEP", "Applied to inputs only: zeros, clip, log or difference. Repeats."),
    "budget": option(float, "SECONDS", "The time that each fit may take."),
    "seed": option(int, "N", "Default: 0."),
    "seeds": option(int, "N", "Fit with this many seeds, and give the mean and spread."),
    "set": option(list[str], "NAME=VALUE", "A model's setting, such as width=64 or tft.width=64. Repeats."),
} | DEVICE
FITTING = {
    "model": option(str, "NAME", "auto (default), ridge, tft, transformer-lstm, cnn-transformer, ..."),
    "save": option(Path, "MODEL", "Write the fitted model here."),
    "save_config": option(Path, "FILE", "Write the TOML config that repeats this fit."),
    "checkpoint": option(Path, "FILE", "Keep a network's training state here, and resume from it."),
}
CUTOFFS = {
    "windows": option(int, "N", "How many rolling cutoffs. Default: enough for the last tenth of the data."),
    "step": option(str, "N", "Steps, or a duration, between cutoffs. Default: the horizon, or 1 with --split."),
    "split": option(str, "7:2:1", "Train, validate and test on these shares, scoring every test origin."),
    "refit": Annotated[bool | None, typer.Option("--refit/--no-refit", help="Fit again at every cutoff.")],
    "units": option(str, "UNITS", "original (default), or standardised by each series' training rows."),
}
POOL = {
    "workers": option(int, "N", "Fit in this many local processes, which share the cores."),
    "ray": option(str, "HOST:PORT", "Fit on this Ray cluster."),
}
REPORT = {
    "report": option(Path, "R.html", "Write the answer and its evidence here, as one page that opens offline."),
    "figures": option(Path, "DIR", "Save each of the report's figures in this folder."),
    "figure_format": option(str, "KIND", "For --figures: png (default), svg or pdf."),
}


def taking(*groups: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Declare to Typer the options that a command receives through `**options`."""

    def declare(command: Callable[..., None]) -> Callable[..., None]:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = {name: kind for group in groups for name, kind in group.items()}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in shared.items()
        ]
        command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in own + added}
        return command

    return declare


def keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as the Python interface takes them."""
    given = {name: value for name, value in options.items() if value is not None and value != []}
    if malformed := [pair for pair in given.get("set", ()) if "=" not in pair]:
        raise SettingError(f"--set takes NAME=VALUE, not {malformed[0]!r}; write it as --set width=64.")
    if "set" in given:
        given["set"] = {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given["set"])}
    return given
