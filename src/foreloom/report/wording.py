"""The words in which a report speaks of each kind of task."""

from typing import NamedTuple

from foreloom.core.task import Task


class Wording(NamedTuple):
    """How a report speaks of one kind of task."""

    noun: str
    """The name of one result, such as "forecast"."""
    participle: str
    """The word that completes "the target is ... to be"."""
    extent: str
    """A template for what a result covers. Its fields are `duration` and `rows`."""
    continues_history: bool
    """Whether a result follows on from the target's latest values, so that it can be compared with them."""


_FORECASTING = Wording("forecast", "forecast", "the coming {duration}", continues_history=True)
_REGRESSION = Wording("estimate", "estimated", "{rows}", continues_history=False)


def wording_of(task: Task) -> Wording:
    """Return the wording for this kind of task."""
    return _REGRESSION if task.regression else _FORECASTING
