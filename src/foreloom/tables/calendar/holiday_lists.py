"""The holidays of a country, a region or an exchange, and the weekend days that are worked in return for them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from foreloom.core.arrays import Ints
from foreloom.core.errors import SettingError, suggest

RECENT_YEARS = range(2019, 2026)
"""The years that show what kinds of day a place has."""
_MOST_REGIONS = 2 / 3
"""The share of a country's regions that must keep a holiday for it to count as the country's."""


class Place(NamedTuple):
    """A place is a country, one of its regions, or an exchange."""

    code: str
    """The code of a country or an exchange."""
    region: str | None = None
    is_exchange: bool = False

    def __str__(self) -> str:
        return f"{self.code}-{self.region}" if self.region else self.code

    def listed(self, years: Iterable[int] = ()) -> Any:
        """Return the `holidays` package's list for these years."""
        import holidays

        if self.is_exchange:
            return holidays.financial_holidays(self.code, years=years)
        return holidays.country_holidays(self.code, subdiv=self.region, years=years)


def _key(name: str) -> str:
    """Return a name without its letter case, accents, spaces and punctuation."""
    return "".join(each for each in unicodedata.normalize("NFKD", name.casefold()) if each.isalnum())


def _regions(country: str) -> dict[str, str]:
    """Return the code of each of a country's regions, under every name that it has."""
    listed = Place(country).listed()
    return {**listed.subdivisions_aliases, **{code: code for code in listed.subdivisions}}


@lru_cache(maxsize=64)
def find_place(name: str) -> Place:
    """Return the place that a code or a name stands for, such as DE, de-by, Germany Bayern, Scotland or NYSE."""
    from holidays.registry import COUNTRIES, FINANCIAL

    countries = {_key(alias): names[1] for names in COUNTRIES.values() for alias in names}
    is_code = re.fullmatch(r"\w\w[\W_]\w", name.strip())  # Without its hyphen, AR-M would read as Armenia's ARM.
    if not is_code and (country := countries.get(_key(name))):
        return Place(country)
    for cut in re.finditer(r"[\W_]+", name.strip()):
        if country := countries.get(_key(cut.string[: cut.start()])):
            return _region_of(country, cut.string[cut.end() :], name)
    exchanges = {_key(alias): names[1] for names in FINANCIAL.values() for alias in names[:1]}
    exchanges |= {_key(alias): alias for names in FINANCIAL.values() for alias in names[1:]}
    if exchange := exchanges.get(_key(name)):
        return Place(exchange, is_exchange=True)
    found = {
        Place(country, code)
        for country in set(countries.values())
        for alias, code in _regions(country).items()
        if len(alias) > 3 and _key(alias) == _key(name)
    }
    if len(found) == 1:
        return found.pop()
    fix = f"use {' or '.join(sorted(map(str, found)))}." if found else "use an ISO code such as US, DE or DE-BY."
    raise SettingError("unknown-place", "There are no holidays for {name!r}; {fix}", name=name, fix=fix)


def _region_of(country: str, region: str, name: str) -> Place:
    regions = _regions(country)
    if code := {_key(alias): code for alias, code in regions.items()}.get(_key(region)):
        return Place(country, code)
    try:  # The package also takes some codes that it does not list.
        (place := Place(country, region.upper() or None)).listed()
    except NotImplementedError:
        fix = suggest(region, regions) if regions else f"use {country}, which has no regions."
        raise SettingError("unknown-place", "There are no holidays for {name!r}; {fix}", name=name, fix=fix) from None
    return place


def _as_days(dates: Iterable[date]) -> Ints:
    return np.sort(np.array(list(dates), dtype="datetime64[D]")).astype(np.int64)


@lru_cache(maxsize=64)
def holiday_days(place: str, years: range) -> Ints:
    """Return the holidays that the whole of a place keeps, as sorted days since 1970."""
    return _as_days(find_place(place).listed(years))


@lru_cache(maxsize=64)
def regional_days(place: str, years: range) -> Ints:
    """Return the days that a country's own list lacks and most of its regions keep, such as Easter Monday in GB."""
    found = find_place(place)
    regions = () if found.region or found.is_exchange else found.listed().subdivisions
    if not regions or (years != RECENT_YEARS and not len(regional_days(place, RECENT_YEARS))):
        return _as_days(())
    kept = np.concatenate([_as_days(Place(found.code, region).listed(years)) for region in regions])
    days, counts = np.unique(kept, return_counts=True)
    return np.setdiff1d(days[counts >= _MOST_REGIONS * len(regions)], holiday_days(place, years))


@lru_cache(maxsize=64)
def worked_days(place: str, years: range) -> Ints:
    """Return the weekend days that are worked in return for days off, as they are in China."""
    return _as_days(find_place(place).listed(years).weekend_workdays)


def years_of(days: Ints) -> range:
    """Return the years from that of the earliest of some days since 1970 to that of the latest."""
    first, last = np.array([days.min(), days.max()]).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    return range(int(first), int(last) + 1)
