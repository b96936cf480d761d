"""Variational mode decomposition over a batch of signals.

A signal mirrored at both ends has a spectrum that is real up to a fixed phase: its cosine transform. Every update
multiplies by a real filter, so the iteration runs on real numbers, at half the cost of the complex form.
"""

from collections.abc import Iterator

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.decompose.kernels.jit import kernel
from foreloom.decompose.threads import Team

MOST_SWEEPS = 500


def vmd(signals: Floats, team: Team, *, limit: int, alpha: float, tau: float, tolerance: float) -> Iterator[Floats]:
    """Yield `limit` modes of `(N, n)` signals, fastest first. The signals are overwritten."""
    rows, n = signals.shape
    signals -= signals.mean(axis=1, keepdims=True)
    if not signals.any():
        return
    frequencies = np.arange(n) / (2 * n)
    cosine, sine = np.cos(np.pi * frequencies), np.sin(np.pi * frequencies)
    mirrored = np.fft.rfft(np.hstack([signals, signals[:, ::-1]]))[:, :n]
    spectra = mirrored.real * cosine + mirrored.imag * sine  # (N, n)

    modes = np.zeros((rows, limit, n))
    centres = np.tile(0.5 * np.arange(limit) / limit, (rows, 1))
    _iterate(spectra, np.zeros((rows, n)), frequencies, alpha, tau, tolerance, modes, centres)
    for chosen in np.argsort(-centres, axis=1, kind="stable").T:
        yield np.fft.irfft(modes[np.arange(rows), chosen] * (cosine + 1j * sine), 2 * n)[:, :n]


@kernel
def _iterate(
    spectra: Floats,
    multipliers: Floats,
    frequencies: Floats,
    alpha: float,
    tau: float,
    tolerance: float,
    modes: Floats,
    centres: Floats,
) -> None:
    """Update each row's `(K, n)` mode spectra and their centre frequencies in turn, until they stop changing.

    Each row of `spectra` is kept equal to what its modes leave unexplained.
    """
    rows, count, n = modes.shape
    for row in range(rows):
        unexplained, multiplier = spectra[row], multipliers[row]
        for _ in range(MOST_SWEEPS):
            change = 0.0
            for k in range(count):
                mode, centre = modes[row, k], centres[row, k]
                power = moment = 0.0
                for i in range(n):
                    distance = frequencies[i] - centre
                    new = (unexplained[i] + mode[i] - 0.5 * multiplier[i]) / (1 + alpha * distance * distance)
                    difference = new - mode[i]
                    unexplained[i] -= difference
                    mode[i] = new
                    change += difference * difference
                    power += new * new
                    moment += frequencies[i] * new * new
                if power > 0:
                    centres[row, k] = moment / power
            for i in range(n):
                multiplier[i] -= tau * unexplained[i]
            if change < tolerance * 2 * n:
                break
