"""What a model's file holds, and the checks that it passes before it is trusted with memory or data."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foreloom.core.arrays import State, nest, unnest
from foreloom.core.errors import FileError, ForeloomError
from foreloom.core.panel import Panel
from foreloom.core.storage import read_container, write_container
from foreloom.core.task import Task
from foreloom.models.plug_ins import parts_of, plug_ins_of, require_plug_ins
from foreloom.models.registry import configure, describe
from foreloom.pipeline.forecaster import Forecaster
from foreloom.tables.schema.schema import Schema

_KIND, FORMAT = "model", 1
_TRIAL_ROWS = 8


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """What a model's file holds. The options are plain values, which the caller checks."""

    forecaster: Forecaster
    others: tuple[Forecaster, ...]
    """The fits from further seeds. The forecast is the mean of all."""
    schema: Schema
    options: dict[str, Any]
    """The options that the fit was given, less the model and its settings."""
    notes: tuple[str, ...]
    """The lines that say how the table was understood and how the fit went."""
    stated: tuple[str, ...]
    """The names of the settings that the user gave, as against those that the fit chose."""
    layout: tuple[str, ...]
    """The keys of the notes that the fit gave on its file's layout."""

    @property
    def forecasters(self) -> tuple[Forecaster, ...]:
        """The forecaster of each seed."""
        return self.forecaster, *self.others


def write_model(saved: SavedModel, path: Path, file_options: Sequence[str]) -> None:
    """Write a model. The paths among its `file_options` are kept relative to the model's folder."""
    first, others = saved.forecaster, saved.others
    name, settings = describe(first.spec, complete=True)
    files = {name: Path(saved.options[name]).expanduser() for name in file_options if name in saved.options}
    files = {name: file for name, file in files.items() if file.is_absolute()}
    content = {
        "model": name,
        "settings": settings,
        "task": first.task.model_dump(mode="json"),
        "schema": saved.schema.model_dump(mode="json"),
        "options": {name: value for name, value in saved.options.items() if name not in files},
        "files": {name: _relative(file, path) for name, file in files.items()},
        "stated": saved.stated,
        "plug-ins": plug_ins_of(first.spec),
        "notes": saved.notes,
        "layout": saved.layout,
        "others": [describe(each.spec, complete=True) for each in others],
    }
    state = first.state()
    for i, each in enumerate(others):
        state |= nest(f"seed {i}", each.state())
    write_container(path, _KIND, FORMAT, content, state)


def _relative(file: Path, model: Path) -> str:
    """Return the way from a model's folder to one of its tables, so that the two can move together.

    A model is often passed on, so it names no folder above the one that the two share, and no home folder.
    """
    file, folder, home = file.resolve(), model.resolve().parent, Path.home().resolve()
    if file.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{file.relative_to(home).as_posix()}"
    if file.anchor != folder.anchor:  # No relative path leads to another drive on Windows.
        return file.name
    return Path(os.path.relpath(file, folder)).as_posix()


def _beside(model: Path, relative: str) -> str:
    return os.path.normpath(model.resolve().parent / Path(relative).expanduser())


def read_model(path: Path, file_options: Sequence[str], device: str, factory: Callable[..., Any] | None) -> SavedModel:
    """Read a model. A checksum shows only that a file is as it was written, so its parts are checked together too."""
    content, state = read_container(path, _KIND, FORMAT)
    damaged = "damaged-model", "{path!r} is damaged ({cause}); fit the model again."
    with _refusing(path, *damaged):
        require_plug_ins(content.get("plug-ins", {}), path)
    with refusing_unreadable(path):
        described = [(content["model"], content["settings"]), *content["others"]]
        specs = [configure([model], settings)[0] for model, settings in described]
        task, schema = Task(**content["task"]), Schema(**content["schema"])
        options, notes = dict(content["options"]), tuple(map(str, content["notes"]))
        options |= {
            name: _beside(path, content["files"][name]) for name in file_options if name in content.get("files", ())
        }
        stated, layout = (tuple(map(str, content.get(name, ()))) for name in ("stated", "layout"))
    with _refusing(path, *damaged):
        states = [state, *(unnest(f"seed {i}", state) for i in range(len(specs) - 1))]
        for each in states:
            _check_sizes(task, schema, each)
    if factory is not None and any(part.code_settings for part in parts_of(specs[0])):
        specs = [configure([spec], {"factory": factory})[0] for spec in specs]
        damaged = (
            "wrong-factory",
            "The weights in {path!r} do not fit this factory's network ({cause}); pass the fit's own.",
        )
    with _refusing(path, *damaged):
        forecasters = tuple(Forecaster.restore(*each, task, device) for each in zip(specs, states, strict=True))
        for forecaster in forecasters:
            _try_out(forecaster, len(schema.series))
    return SavedModel(forecasters[0], forecasters[1:], schema, options, notes, stated, layout)


def refusing_unreadable(path: Path) -> AbstractContextManager[None]:
    """Return a context in which any error means that the file holds settings which this release cannot read."""
    template = "{path!r} holds a model that this foreloom cannot read ({cause}); upgrade or fit again."
    return _refusing(path, "unreadable-model", template, keep=())


@contextmanager
def _refusing(
    path: Path, code: str, template: str, keep: tuple[type[Exception], ...] = (ForeloomError,)
) -> Iterator[None]:
    """Turn any error but those to `keep` into a `FileError`. Values from a file can make a library raise anything."""
    try:
        yield
    except keep:
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0].rstrip(".:")
        raise FileError(code, template, path=str(path), cause=cause[:160] or "its parts do not match") from error


def _require(sound: object, fault: str) -> None:
    if not sound:
        raise ValueError(fault)


def _check_sizes(task: Task, schema: Schema, state: State) -> None:
    """Check that each size which the task declares is borne out by something that the file really holds."""
    levels, identities = np.array(task.quantiles), schema.identity_count + 1
    _require((np.diff([0, *levels, 1]) > 0).all() and task.gap < task.horizon, "its quantiles or its gap cannot be")
    _require(all(1 < period < 2**53 for period in task.seasons), "its seasons cannot be")
    _require(task.columns == schema.columns() and task.open == schema.open, "its inputs are not those of its table")
    _require(not task.components and (task.horizon == 1 or not task.regression), "its task cannot be")
    shapes = {
        "intervals/offsets": (task.horizon, len(levels)),
        "intervals/zeros": (1 + len(levels),),
        "signed": (identities,),
        "seen": (2,),
        **({"spreads": (identities,)} if task.regression else {}),
    }
    for name, shape in shapes.items():
        _require(state[name].shape == shape, f"its array {name!r} does not match its settings")
    _require(state["signed"].dtype == np.bool_ and state["seen"].dtype == np.int64, "an array has the wrong type")


def _try_out(forecaster: Forecaster, identity: int) -> None:
    """Forecast a few made-up rows with the highest category codes, which reads every array of any kind of model."""
    task = forecaster.task
    rows = np.arange(_TRIAL_ROWS + task.horizon)
    columns = tuple(
        np.full(len(rows), each.levels - 1, dtype=np.int32) if each.levels else np.ones(len(rows))
        for each in task.columns
    )
    target = np.where(rows < _TRIAL_ROWS, 1.0 + rows % 3, np.nan)
    panel = Panel(np.array([0, len(rows)]), np.array([forecaster.seen_until]), np.array([identity]), target, columns)
    with np.errstate(all="ignore"):
        forecasts = forecaster.forecast(panel, panel.last_observed())
        point, quantiles = map(np.asarray, forecasts.prediction)
        paths = forecaster.paths(forecasts, min(task.delivered, _TRIAL_ROWS)).draw(2, 0)
    shape = (1, task.horizon, len(task.quantiles))
    _require((point.shape, quantiles.shape) == (shape[:2], shape), "its arrays do not match its settings")
    _require(all(np.isfinite(each).all() for each in (point, quantiles, paths)), "its forecasts are not finite")
