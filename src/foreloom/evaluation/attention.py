"""What attention weights show (Lim et al., 2021). They come as (N, H, L + H): windows, steps and positions."""

import numpy as np

from foreloom.core.arrays import Floats, Ints

REGIME_DISTANCE = 0.3
"""The paper's threshold."""


def by_lag(attention: np.ndarray) -> Floats:
    """(N, L) The attention paid to the row 1, 2, ... L steps before the one forecast, averaged over the steps."""
    horizon, positions = attention.shape[1:]
    lookback, steps = positions - horizon, np.arange(horizon)[:, None]
    return attention[:, steps, lookback + steps - np.arange(1, lookback + 1)].mean(axis=1, dtype=np.float64)


def regime_distances(attention: np.ndarray, series: Ints) -> Floats:
    """(N,) From 0 to 1, how far each window's attention is from the mean of its series."""
    groups, counts = np.unique(series, return_inverse=True, return_counts=True)[1:]
    usual = np.tensordot((groups == np.arange(len(counts))[:, None]) / counts[:, None], attention, 1)
    shared = np.einsum("nhj,nhj->nh", np.sqrt(usual).astype(attention.dtype)[groups], np.sqrt(attention))
    return np.sqrt(np.maximum(1 - shared.astype(np.float64), 0.0)).mean(axis=1)
