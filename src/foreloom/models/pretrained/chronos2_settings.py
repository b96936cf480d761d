"""The settings of Chronos-2."""

import numpy as np
from pydantic import Field

from foreloom.core.panel import Panel
from foreloom.core.task import Task
from foreloom.models.windowed import WindowedSpec


class Chronos2Settings(WindowedSpec):
    """The source of the weights, and the limits on how much of a table the model reads."""

    source: str = "amazon/chronos-2"
    """A name on the Hugging Face hub, or a folder that holds config.json and model.safetensors."""
    revision: str | None = None
    """The revision of a model on the hub. A fit records the commit that it used."""
    seasonal_inputs: bool = False
    calendar_inputs: bool = False
    known_inputs: int = Field(8, ge=0)
    """The most known columns that it reads, which are those that follow the target best.

    Each costs as much as the target.
    """
    past_inputs: int = Field(4, ge=0)
    judged: int | None = Field(None, ge=1)
    """The number of held-out forecasts that calibrate it. By default it is as many as a budget allows, or 128."""

    def choose_lookback(self, training: Panel, task: Task) -> int:
        return self.lookback or task.lookback or int(np.clip(2 * training.lengths.max(), 512, 2048))
