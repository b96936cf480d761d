"""VMD against a plain complex statement of the algorithm, and against known tones."""

import numpy as np
import pytest

from foreloom import decompose


def plain_vmd(x, count, alpha, tau, tolerance):
    n, half = len(x), len(x) // 2
    extended = np.concatenate([x[:half][::-1], x, x[half:][::-1]])
    spectrum, f = np.fft.fft(extended)[:n], np.arange(n) / (2 * n)
    u, multiplier = np.zeros((count, n), complex), np.zeros(n, complex)
    omega = 0.5 * np.arange(count) / count
    for _ in range(500):
        old = u.copy()
        for k in range(count):
            others = np.delete(u, k, axis=0).sum(axis=0)
            u[k] = (spectrum - others - multiplier / 2) / (1 + alpha * (f - omega[k]) ** 2)
            omega[k] = np.average(f, weights=np.abs(u[k]) ** 2)
        multiplier += tau * (u.sum(axis=0) - spectrum)
        if np.sum(np.abs(u - old) ** 2) / (2 * n) < tolerance:
            break
    full = np.hstack([u, np.zeros((count, 1)), u[:, :0:-1].conj()])
    return np.fft.ifft(full).real[np.argsort(-omega), half : half + n]


@pytest.mark.parametrize("n", [9, 200, 333])
@pytest.mark.parametrize("settings", [(1, 2000, 0, 1e-7), (4, 2000, 0, 1e-7), (3, 100, 0.5, 1e-7), (3, 500, 0, 1e-2)])
def test_matches_the_plain_algorithm(n, settings):
    x = 20 + np.random.default_rng(n).normal(size=n).cumsum()
    modes = plain_vmd((x - x.mean()) / x.std(), *settings) * x.std()
    np.testing.assert_allclose(decompose.vmd(x, *settings), [*modes, x - modes.sum(axis=0)], atol=1e-7)


def test_separates_known_tones_fastest_first():
    t = np.arange(1001)
    tones = np.array([size * np.cos(2 * np.pi * t / period) for size, period in [(0.3, 4), (0.6, 10), (1, 100)]])
    parts = decompose.vmd(7 + tones.sum(axis=0), modes=3)
    np.testing.assert_allclose(parts[:3, 100:-100], tones[:, 100:-100], atol=0.01)
    np.testing.assert_allclose(parts[3, 100:-100], 7, atol=0.01)
