"""The task, which says what is to be forecast and from which inputs."""

from typing import Literal

from pydantic import Field

from foreloom.core.settings import Settings

MAX_HORIZON = 10_000
MAX_LOOKBACK = 20_000

Role = Literal["static", "known", "past"]
Cleaning = Literal["zeros", "clip", "log", "difference"]
Metric = Literal["mae", "mse", "rmse", "r2", "mape", "wape", "mase", "rmsse", "sql", "wql"]


class Column(Settings):
    """One input beside the target."""

    name: str
    role: Role
    levels: int = Field(0, ge=0)
    """The number of category codes, with 0 for unknown among them; 0 for a number."""
    source: Literal["table", "id", "calendar"] = "table"


class Task(Settings):
    """The part of a job that every model shares."""

    horizon: int = Field(ge=1, le=MAX_HORIZON)
    """The steps that a model forecasts, those of the gap included."""
    gap: int = Field(0, ge=0)
    """The number of steps at the start of the horizon that are neither delivered nor scored."""
    regression: bool = False
    """Whether the target's past is hidden. The horizon is then the one row whose known columns give its target."""
    quantiles: tuple[float, ...] = (0.1, 0.5, 0.9)
    point: Literal["median", "mean"] = "median"
    seasons: tuple[int, ...] = Field((), max_length=32)
    """The seasonal periods in steps, the main one first."""
    lookback: int | None = Field(None, ge=1, le=MAX_LOOKBACK)
    columns: tuple[Column, ...] = ()
    components: tuple[str, ...] = ()
    """The names of the parts that the panel's `components` supply, if it has any."""
    interpolate: bool = True
    """Whether a window shows a line across each gap that has closed, rather than the value before it."""
    clean: tuple[Cleaning, ...] = ()
    min: float | None = None
    max: float | None = None
    open: int | None = None
    """The position in `columns` of the known flag that is 0 on closed rows."""
    metric: Metric | None = None

    @property
    def delivered(self) -> int:
        """The number of steps that the user gets, which is the horizon less the gap."""
        return self.horizon - self.gap

    @property
    def season(self) -> int:
        """The main period, or 1 where there is none."""
        return self.seasons[0] if self.seasons else 1

    def select(self, role: Role, *, categorical: bool) -> list[int]:
        """Return the positions in `columns` of one kind of input."""
        return [i for i, each in enumerate(self.columns) if each.role == role and bool(each.levels) == categorical]
