"""The empirical methods against PyEMD itself, given the same noise."""

import csv
import gzip
import os
from pathlib import Path

import numpy as np
import PyEMD
import pytest

from foreloom import decompose


def make_signal(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    t = np.arange(n)
    noise = rng.normal(size=n)
    return {
        "noise": noise,
        "walk": noise.cumsum(),
        "tones": np.sin(0.9 * t) + 2 * np.sin(0.11 * t + 1) + 0.01 * t + 0.1 * noise,
        "pressure": 101_325 + 20 * np.sin(0.05 * t) + 5 * noise,
        "spikes": noise**5,
    }[kind]


def assert_matches(ours, theirs, x):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * x.std())


def pyemd_ceemdan(x, noise, max_imf=-1, **settings):
    reference = PyEMD.CEEMDAN(trials=len(noise), parallel=False, **settings)
    reference.generate_noise = lambda scale, size: noise
    return reference(x, max_imf=max_imf)


def pyemd_modes(x, limit=-1):
    reference = PyEMD.EMD()
    reference(x, max_imf=limit)
    return reference.get_imfs_and_residue()


KINDS = ["noise", "walk", "tones", "pressure", "spikes"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [57, 113, 1500])
@pytest.mark.parametrize("max_modes", [None, 2])
def test_emd(kind, n, max_modes):
    x = make_signal(kind, n)
    expected = np.vstack(pyemd_modes(x / x.std(), max_modes or -1)) * x.std()
    assert_matches(decompose.emd(x, max_modes), expected, x)


def test_emd_of_short_signals_where_the_ends_decide_everything():
    rng = np.random.default_rng(1)
    for _ in range(300):
        x = rng.normal(size=rng.integers(5, 30))
        assert_matches(decompose.emd(x), np.vstack(pyemd_modes(x / x.std())) * x.std(), x)


@pytest.mark.parametrize("seed", range(10))
def test_emd_with_plateaus_of_every_length(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([1, 1, 2, 3, 4, 7, 60, 130], size=60)
    lengths[:3] = 1  # PyEMD misjudges a plateau at index 0 or 1.
    x = np.repeat(rng.normal(size=60), lengths)
    assert_matches(decompose.emd(x, 1), np.vstack(pyemd_modes(x / x.std(), 1)) * x.std(), x)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "epsilon", "max_modes"), [(40, 0.005, None), (300, 0.005, None), (256, 0.2, 3)])
def test_ceemdan(kind, n, epsilon, max_modes):
    x = make_signal(kind, n, seed=2)
    noise = np.random.default_rng(3).normal(size=(6, n))
    ours = decompose.ceemdan(x, epsilon=epsilon, max_modes=max_modes, noise=noise)
    assert_matches(ours, pyemd_ceemdan(x, noise, max_modes or -1, epsilon=epsilon), x)


def test_ceemdan_with_trials_in_several_groups():
    x = make_signal("tones", 8200)
    noise = np.random.default_rng(4).normal(size=(4, len(x)))
    assert_matches(decompose.ceemdan(x, noise=noise, workers=2), pyemd_ceemdan(x, noise), x)


def test_ceemdan_has_pyemds_defaults_and_seeds():
    x = make_signal("walk", 64)
    assert_matches(decompose.ceemdan(x, seed=7), PyEMD.CEEMDAN(seed=7, parallel=False)(x), x)


def test_causal_ceemdan_is_pyemd_on_each_window():
    x = make_signal("tones", 70)
    ours = decompose.causal(x, window=64, seed=5, trials=4, modes=2)
    for end in range(64, 71):
        theirs = PyEMD.CEEMDAN(trials=4, seed=5, parallel=False)(x[end - 64 : end], max_imf=2)
        assert_matches(ours[:, end - 1], theirs[:, -1], x)


def test_improved_ceemdan_follows_its_definition():
    x = make_signal("tones", 300)
    noise = np.random.default_rng(6).normal(size=(5, len(x)))
    noise_modes = [pyemd_modes(w)[0] for w in noise]
    remainder, expected = x / x.std(), []
    for k in range(3):
        added = [0.2 * remainder.std() * modes[k] / (modes[0].std() if k == 0 else 1) for modes in noise_modes]
        local_mean = np.mean([pyemd_modes(remainder + w, 1)[1] for w in added], axis=0)
        expected.append(remainder - local_mean)
        remainder = local_mean
    ours = decompose.ceemdan(x, epsilon=0.2, max_modes=3, noise=noise, form="improved")
    assert_matches(ours, np.vstack([*expected, remainder]) * x.std(), x)


def test_eemd_modes_that_every_trial_has():
    x = make_signal("tones", 400)
    noise = np.random.default_rng(8).normal(size=(6, len(x)))
    reference, draws = PyEMD.EEMD(trials=6, parallel=False), iter(noise)
    reference.generate_noise = lambda scale, size: scale * next(draws)
    theirs = reference(x / x.std(), max_imf=3) * x.std()
    assert_matches(decompose.eemd(x, noise=noise, max_modes=3)[:3], theirs[:3], x)


def test_eemd_counts_a_missing_mode_as_zero():
    x = make_signal("tones", 400)
    noise = np.random.default_rng(8).normal(size=(6, len(x)))
    trials = [pyemd_modes((x + 0.05 * np.ptp(x) * w) / x.std())[0] * x.std() for w in noise]
    counts = [len(modes) for modes in trials]
    assert min(counts) < max(counts)
    modes = np.mean([np.pad(modes, [(0, max(counts) - len(modes)), (0, 0)]) for modes in trials], axis=0)
    assert_matches(decompose.eemd(x, noise=noise), np.vstack([modes, x - modes.sum(axis=0)]), x)


@pytest.mark.skipif("FORELOOM_DATA" not in os.environ, reason="FORELOOM_DATA does not name a data folder")
def test_ceemdan_of_real_wind_speeds():
    with gzip.open(Path(os.environ["FORELOOM_DATA"]) / "szeged_weather.csv.gz", "rt", encoding="utf-8") as file:
        x = np.array([float(row["Wind Speed (km/h)"]) for row in csv.DictReader(file)])[:2000]
    noise = np.random.default_rng(9).normal(size=(8, len(x)))
    assert_matches(decompose.ceemdan(x, noise=noise), pyemd_ceemdan(x, noise), x)


def test_a_cap_of_one_sift_gives_pyemds_fixed_single_sift():
    x = np.random.default_rng(0).normal(size=400).cumsum()
    expected = PyEMD.EMD(FIXE=1).emd(x / x.std(), max_imf=1)[0] * x.std()
    np.testing.assert_allclose(decompose.EMD(modes=1, sifts=1).whole(x)[0], expected, atol=1e-9)
    assert not np.allclose(decompose.EMD(modes=1).whole(x)[0], expected, atol=1e-3)
