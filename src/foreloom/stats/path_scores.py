"""Proper scores of sample paths. N: windows, H: steps, S: samples. A step that was not observed counts for nothing."""

from typing import NamedTuple, Self

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio

_BLOCK = 128
"""The energy score compares paths within blocks of at most this many, which is as unbiased as comparing all pairs."""
_LONGEST_LAG = 24
"""The variogram score compares steps that are at most this far apart."""


def crps(paths: Floats, actual: Floats) -> Floats:
    """Return the (N, H) continuous ranked probability score, E|X - y| - E|X - X'| / 2, of (N, H, S) paths."""
    samples, errors = paths.shape[-1], np.sort(paths - actual[..., None], axis=-1)
    weights = (2 * np.arange(samples) - samples + 1) / (samples * (samples - 1))
    return np.abs(errors).mean(axis=-1) - errors @ weights


def energy_score(paths: Floats, actual: Floats) -> Floats:
    """Return the (N,) energy score, which is the CRPS with the Euclidean distance between whole paths."""
    errors = np.nan_to_num(paths - actual[..., None])
    missed, apart, pairs = np.sqrt((errors**2).sum(axis=1)).mean(axis=-1), np.zeros(len(paths)), 0
    # Distances come from inner products, which keep their digits only near the origin.
    errors -= errors[..., :1].copy()
    for block in np.array_split(errors, -(-paths.shape[-1] // _BLOCK), axis=-1):
        pairs += block.shape[-1] * (block.shape[-1] - 1)
        for start in range(0, len(block), _BLOCK):
            part = block[start : start + _BLOCK]
            products = part.transpose(0, 2, 1) @ part
            norms = np.diagonal(products, axis1=1, axis2=2)
            squares = norms[:, :, None] + norms[:, None] - 2 * products
            apart[start : start + _BLOCK] += np.sqrt(squares.clip(0)).sum(axis=(1, 2))
    return np.where(np.isnan(actual).all(axis=1), np.nan, missed - apart / pairs / 2)


def variogram_score(paths: Floats, actual: Floats) -> Floats:
    """Return the (N,) variogram score of order 1/2 (Scheuerer and Hamill, 2015), as a mean over pairs of steps."""
    sums, pairs = np.zeros(len(paths)), np.zeros(len(paths))
    for lag in range(1, min(_LONGEST_LAG + 1, actual.shape[1])):
        changes = np.abs(paths[:, lag:] - paths[:, :-lag])
        misses = np.sqrt(np.abs(actual[:, lag:] - actual[:, :-lag])) - np.sqrt(changes, out=changes).mean(axis=-1)
        sums += np.nansum(misses**2, axis=1)
        pairs += (~np.isnan(misses)).sum(axis=1)
    return ratio(sums, pairs)


class PathScores(NamedTuple):
    """The scores of each window's paths, in the target's units. They are filled in a few windows at a time."""

    crps: Floats
    """The (N, H) score of each step."""
    energy: Floats
    """The (N,) score of each window."""
    variogram: Floats

    @classmethod
    def blank(cls, actual: Floats) -> Self:
        return cls(np.full(actual.shape, np.nan), np.full(len(actual), np.nan), np.full(len(actual), np.nan))

    def record(self, windows: Ints, paths: Floats, actual: Floats) -> None:
        """Score the (n, H, S) paths of some windows, given the (N, H) observed values of all."""
        for scores, score in zip(self, (crps, energy_score, variogram_score), strict=True):
            scores[windows] = score(paths, actual[windows])
