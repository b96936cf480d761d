"""What a forecast's table is to hold, from the options of a call and those that its model saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from foreloom.api.options.base import Keywords
from foreloom.api.options.shared import IssuingOptions
from foreloom.core.errors import SettingError
from foreloom.tables.panel.totals import TotalsWanted

MOST_SAMPLED_VALUES = 50_000_000
"""The most values in a table of paths, and in the paths of the one series that is being drawn."""


def totals_wanted(total: tuple[str, ...], given: IssuingOptions, saved: Mapping[str, Any]) -> TotalsWanted:
    """Return the totals of a call. `total` is complete already, and "none" for it also drops a saved lead time."""
    lead_time = given.lead_time or (None if given.total == ("none",) else saved.get("lead_time"))
    total_as = given.given().get("total_as", saved.get("total_as", given.total_as))
    wanted = TotalsWanted(total, None if lead_time == "none" else lead_time, total_as)
    if given.total_as != "sum" and not wanted:
        template = "`total_as={kind}` describes totals; ask for some with `total` or `lead_time`."
        raise SettingError("no-totals", template, kind=given.total_as)
    return wanted


@dataclass(frozen=True)
class Output:
    """The kind of table to make of some forecasts. By default it has each step, as the model was fitted to give it."""

    totals: TotalsWanted = field(default_factory=TotalsWanted)
    point: str | None = None
    quantiles: tuple[float, ...] | None = None
    above: tuple[float, ...] = ()
    samples: int | None = None
    """The number of paths to give in place of the point forecast and the quantiles."""
    seed: int = 0

    @classmethod
    def of(cls, totals: TotalsWanted, given: Keywords, saved: Mapping[str, Any]) -> Self:
        """Return what a call's options ask for. Paths are drawn with the fit's seed unless the call has its own."""
        values = {"seed": saved.get("seed", 0)} | given.given()
        names = ("point", "quantiles", "above", "samples", "seed")
        return cls(totals, **{name: values[name] for name in names if name in values})
