"""The sizes of a network's inputs and outputs."""

from dataclasses import dataclass

from foreloom.core.windows.framing import Channels


@dataclass(frozen=True)
class Shape:
    """The sizes of a network's inputs and outputs.

    In the shapes throughout this package, B is the batch, L the look-back, H the horizon and D the width.
    """

    lookback: int
    horizon: int
    levels: tuple[float, ...]
    """The quantile of each output, ascending, with 0.5 among them. A point forecast is `(0.5,)`."""
    past: Channels
    known: Channels
    static: Channels
    same_row: bool = False
    """Whether the one step to estimate is itself the newest row of the inputs, as in a regression."""
