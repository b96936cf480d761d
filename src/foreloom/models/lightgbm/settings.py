"""The settings of gradient-boosted trees."""

from pydantic import Field

from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.windowed import WindowedSpec


class TreeSettings(WindowedSpec):
    """A setting that is left as None is sized from the data."""

    learning_rate: float = Field(0.13, gt=0, le=1)
    leaves: int = Field(48, ge=2, le=4096)
    leaf_rows: int | None = Field(None, ge=1)
    """The fewest rows in a leaf. By default sized from the data."""
    feature_share: float = Field(0.4, gt=0, le=1)
    rows: int | None = Field(None, ge=1, le=20_000_000)
    """How many pairs of a window and a step are sampled to learn from."""
    max_trees: int = Field(1000, ge=1, le=100_000)
    trees_taken: int | None = Field(None, ge=1, le=100_000)
    """The trees that an earlier fit kept. Given, as many are grown again whatever the clock says."""
    refresh_trees_taken: int | None = Field(None, ge=1, le=100_000)

    def choose_lookback(self, training: Panel, task: Task) -> int:
        """Trees cost little for a longer look-back, so it reaches over several seasons."""
        usual = super().choose_lookback(training, task)
        if self.lookback or task.lookback:
            return usual
        return max(usual, min(7 * task.season, 336, int(training.median_length) // 2))
