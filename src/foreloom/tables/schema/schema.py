"""How a table was understood. A model saves it, so that later tables are read as the first was."""

from operator import itemgetter
from typing import Self

from pydantic import model_validator

from foreloom.core.errors import DataError
from foreloom.core.settings import Settings
from foreloom.core.task import Column, Role
from foreloom.tables.calendar.calendar import Calendar
from foreloom.tables.calendar.features import FEATURES, HOLIDAY_FEATURES, STEP_LENGTH
from foreloom.tables.schema.keys import Keys
from foreloom.tables.schema.read_options import Reading
from foreloom.tables.source import folded


class Covariate(Settings):
    """One input column, with its role and its labels."""

    name: str
    role: Role
    categories: tuple[str, ...] | None = None
    """The labels that have the codes 1, 2 and so on, or None for a column of numbers."""
    complete: bool = True
    """Whether `categories` holds every label that training met."""
    outside: bool = False
    """Whether it comes from the known table, rather than the data."""


class Schema(Settings):
    """The keys, calendar, reading options and inputs of the table that a model was fitted on."""

    keys: Keys
    calendar: Calendar
    reading: Reading
    covariates: tuple[Covariate, ...]
    features: tuple[str, ...]
    holidays: str | None
    series: tuple[tuple[str, ...], ...]
    """The ids of each series in training."""
    hierarchy: str | None = None
    """The formula of the groups whose sums are forecast too."""
    nodes: tuple[tuple[str, ...], ...] = ()
    """The path of each of those sums in training. Their identities follow those of the series."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        features = {*FEATURES, STEP_LENGTH, *(HOLIDAY_FEATURES if self.holidays else ())}
        if not (
            self.keys.targets
            and all(len(label) == self._id_count for label in self.series)
            and all(len(cells) == len(self.series) for cells in self.reading.attributes.values())
            and len(features.intersection(self.features)) == len(self.features)
        ):
            raise DataError(
                "inconsistent-schema", "The series or the calendar inputs are not those of the table's columns."
            )
        return self

    @property
    def _id_count(self) -> int:
        return len(self.keys.ids) + (len(self.keys.targets) > 1)

    @property
    def identity_count(self) -> int:
        """The number of series and upper nodes in training."""
        return len(self.series) + len(self.nodes)

    def named(self, role: Role) -> list[str]:
        """Return the names of the covariates that have a role."""
        return [covariate.name for covariate in self.covariates if covariate.role == role]

    @property
    def planned(self) -> list[Covariate]:
        """The known columns whose future values come with the data or a future table."""
        return [each for each in self.covariates if each.role == "known" and not each.outside]

    @property
    def open(self) -> int | None:
        """The position among the covariates of the flag that marks open rows."""
        names = [folded(each.name) for each in self.covariates]
        return names.index(folded(self.reading.open)) if self.reading.open else None

    def id_codes(self) -> dict[int, dict[str, int]]:
        """Return the code of each label, for each id column that tells series apart, by the column's position."""
        distinct = (dict.fromkeys(map(itemgetter(i), self.series)) for i in range(self._id_count))
        return {
            i: {label: code for code, label in enumerate(each, 1)} for i, each in enumerate(distinct) if len(each) > 1
        }

    def columns(self) -> tuple[Column, ...]:
        """Return the inputs that a panel of this schema holds: covariates, then ids, then calendar features."""
        ids = (*self.keys.ids, "target")
        return (
            *(
                Column(name=c.name, role=c.role, levels=0 if c.categories is None else len(c.categories) + 1)
                for c in self.covariates
            ),
            *(
                Column(name=ids[i], role="static", levels=len(codes) + 1, source="id")
                for i, codes in self.id_codes().items()
            ),
            *(
                Column(
                    name=name, role="known", levels=FEATURES[name].levels if name in FEATURES else 0, source="calendar"
                )
                for name in self.features
            ),
        )
