"""Taking signals to unit variance and their modes back, which makes every method independent of the units."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.decompose.threads import Team

Extractor = Callable[[Floats, Team], Iterable[Floats]]
"""An extractor yields the `(N, n)` modes of signals of unit variance, fastest first, and may overwrite them."""

# Sifting looks at signs, so it can tell a signal that crosses zero from one that does not, but not how far from zero
# the second lies. Bringing such a signal to this many ranges from zero changes no mode and spares its precision.
_FARTHEST = 100.0


def standardise(signals: Floats) -> tuple[Floats, Floats]:
    """Return each row over its standard deviation, and those deviations as a column. A constant row becomes zero."""
    low, high = signals.min(axis=1, keepdims=True), signals.max(axis=1, keepdims=True)
    spread = high - low
    varies = spread > 0
    # Dividing by the range first keeps the squares from overflowing or vanishing.
    unit = np.where(varies, spread, 1.0)
    scaled = (signals - low) / unit
    deviation = np.where(varies, scaled.std(axis=1, keepdims=True), 1.0)
    scaled += np.where(varies, np.clip(low / unit, -_FARTHEST, _FARTHEST), 0.0)
    scaled /= deviation
    return scaled, deviation * spread


def components(signals: Floats, extract: Extractor, team: Team) -> Iterator[Floats]:
    """Yield the modes of `(N, n)` signals in the signals' own units, then the residue that completes their sum."""
    scaled, deviation = standardise(signals)
    total = np.zeros(signals.shape)
    for mode in extract(scaled, team):
        restored = mode * deviation
        total += restored
        yield restored
    yield signals - total
