"""The settings of gradient-boosted trees."""

from pydantic import Field

from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.demand import CountLoss
from foreloom.models.windowed import WindowedSpec


class TreeSettings(WindowedSpec):
    """A setting that is left as None is sized from the data."""

    objective: CountLoss | None = None
    """A count loss, with which the forecast is a mean. By default it is "poisson" for intermittent demand alone."""
    learning_rate: float = Field(0.13, gt=0, le=1)
    leaves: int = Field(48, ge=2, le=4096)
    leaf_rows: int | None = Field(None, ge=1)
    """The fewest rows in a leaf. By default it is sized from the data."""
    feature_share: float = Field(0.4, gt=0, le=1)
    rows: int | None = Field(None, ge=1, le=20_000_000)
    """The number of pairs of a window and a step that are sampled to learn from."""
    max_trees: int = Field(1000, ge=1, le=100_000)
    trees_taken: int | None = Field(None, ge=1, le=100_000)
    """The number of trees that an earlier fit kept. If it is given, as many are grown whatever the clock says."""
    refresh_trees_taken: int | None = Field(None, ge=1, le=100_000)

    def choose_lookback(self, training: Panel, task: Task) -> int:
        """Return a look-back of several seasons unless one is given, since trees cost little more for a longer one."""
        usual = super().choose_lookback(training, task)
        if self.lookback or task.lookback:
            return usual
        return max(usual, min(7 * task.season, 336, int(training.median_length) // 2))
