"""Ridge's use of a known category that has too many labels for a feature each: one shrunken effect for each label."""

import numpy as np

from foreloom.core.arrays import Floats, Ints, ratio

Effects = dict[int, Floats]
"""This maps such a category's position among the known ones to what each code adds to a forecast, in scaled units."""


def total_effect(effects: Effects, codes: np.ndarray) -> Floats:
    """Return the (N, H) sum of the effects of the (N, H, categories) codes."""
    return sum((table[codes[..., j]] for j, table in effects.items()), np.zeros(codes.shape[:2]))


def shrunken_means(codes: Ints, errors: Floats, gains: Floats, occurrences: Ints) -> Floats:
    """Return each code's least-squares effect, shrunk towards zero as a random effect is.

    `errors` is about `gains` times the effect of `codes`. Windows overlap, so one row of the table may be there many
    times, and `occurrences` says in how many rows each code really is. Labels that differ by no more than noise get
    no effect, and neither does the code for an unknown label.
    """
    levels = len(occurrences)
    weights, counts = np.bincount(codes, gains**2, levels), np.bincount(codes, minlength=levels)
    means = ratio(np.bincount(codes, gains * errors, levels), weights, 0.0)
    rows, seen = np.minimum(counts, occurrences), weights > 0
    if not seen.any() or (spare := rows.sum() - seen.sum()) <= 0:
        return np.zeros(levels)
    noise = np.mean((errors - gains * means[codes]) ** 2) * rows.sum() / spare
    uncertainty = ratio(noise * counts, weights * rows, np.inf)
    precision = 1 / (uncertainty[seen] + np.median(uncertainty[seen]) + 1e-12)
    between = max(float(np.average((means**2 - uncertainty)[seen], weights=precision)), 0.0)
    # Where most labels do nothing, the few that plainly do must not be shrunk with them.
    between_each = np.maximum(between, means**2 - 2 * np.log(levels) * uncertainty)
    return np.r_[0.0, (means * ratio(between_each, between_each + uncertainty, 0.0))[1:]]
