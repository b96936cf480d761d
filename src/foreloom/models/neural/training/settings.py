"""The settings that every network's training shares."""

from typing import Annotated, Literal

from pydantic import Field

from foreloom.core.settings import CommaSeparated, Settings

Loss = Literal["quantile", "mse", "mae", "huber", "poisson", "tweedie"]
StepCounts = Annotated[tuple[Annotated[int, Field(ge=0)], ...], CommaSeparated]


class TrainingSettings(Settings):
    """A setting left as None is sized from the data. docs/models.md describes each."""

    loss: Loss = "quantile"
    """Unless it is given, it becomes "poisson" for intermittent demand."""
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    batch_size: int = Field(64, ge=1, le=65_536)
    clip: float = Field(1.0, gt=0)
    max_steps: int | None = Field(None, ge=1)
    epochs: int | None = Field(None, ge=1, le=10_000)
    rounds: int | None = Field(None, ge=1, le=10_000)
    patience: int = Field(6, ge=1)
    schedule: Literal["cosine", "restarts", "constant"] = "cosine"
    restart_steps: int = Field(200, ge=1)
    restart_growth: float = Field(2.0, ge=1)
    restart_decay: float = Field(0.9, gt=0, le=1)
    average_weights: bool = True
    refresh: float = Field(0.2, ge=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    steps_taken: StepCounts | None = None
    """The steps in each round of an earlier fit. If they are given, they are taken again whatever the clock says."""
    refresh_steps_taken: StepCounts | None = None
