"""What every whole-series decomposition promises."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreloom import decompose
from foreloom.core.errors import DataError, SettingError

ENSEMBLES = {
    "eemd": partial(decompose.eemd, trials=8),
    "ceemdan": partial(decompose.ceemdan, trials=8),
    "improved": partial(decompose.ceemdan, trials=8, form="improved", epsilon=0.2),
}
FUNCTIONS = {"emd": decompose.emd, "vmd": partial(decompose.vmd, modes=3), **ENSEMBLES}
every_method = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
every_ensemble = pytest.mark.parametrize("function", ENSEMBLES.values(), ids=ENSEMBLES)


def signal(n=400):
    t = np.arange(n)
    return np.sin(t / 2) + 2 * np.sin(t / 17) + 0.3 * np.random.default_rng(0).normal(size=n)


@every_method
def test_rows_sum_to_the_signal_and_leave_it_untouched(function):
    x = signal()
    parts = function(x)
    assert parts.dtype == np.float64
    assert len(parts) > 3
    np.testing.assert_allclose(parts.sum(axis=0), x, atol=1e-12)
    np.testing.assert_array_equal(x, signal())


@every_method
def test_any_array_like_will_do(function):
    x = np.round(100 * signal())
    frozen = x.copy()
    frozen.flags.writeable = False
    for form in (x.tolist(), x.astype(np.int32), x.astype(np.float32), x.astype(">f8"), np.repeat(x, 2)[::2], frozen):
        np.testing.assert_array_equal(function(form), function(x))


@every_method
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 3.6, 1e12, 1e299])
def test_other_units_give_the_same_components(function, scale):
    np.testing.assert_allclose(function(signal() * scale) / scale, function(signal()), atol=1e-9)


@every_method
@pytest.mark.parametrize("offset", [273.15, 1e9, -1e12])
def test_a_large_offset_goes_to_the_residue(function, offset):
    x = np.round(signal() * 1024) / 1024  # Survives the shift to 1e12 exactly.
    near, far = function(x + 50), function(x + offset)
    np.testing.assert_allclose(far[:-1], near[:-1], atol=1e-9)
    np.testing.assert_allclose(far[-1], near[-1] + offset - 50, rtol=1e-12)


@every_ensemble
def test_the_seed_matters_and_the_workers_do_not(function):
    x = signal(9000)
    alone = function(x, seed=1, workers=1)
    for workers in (2, 5, None):
        np.testing.assert_array_equal(function(x, seed=1, workers=workers), alone)
    for seed in (2, 2**40 + 1):
        assert not np.array_equal(function(x, seed=seed)[0], alone[0])


@every_ensemble
def test_given_noise_replaces_the_seed_and_is_untouched(function):
    noise = np.random.default_rng(1).normal(size=(8, 400))
    kept = noise.copy()
    first = function(signal(), noise=noise, seed=1)
    np.testing.assert_array_equal(function(signal(), noise=np.asfortranarray(noise), seed=2), first)
    np.testing.assert_array_equal(noise, kept)


@every_ensemble
def test_zero_noise_gives_the_modes_of_emd(function):
    parts = function(signal(), noise=np.zeros((8, 400)), max_modes=3)
    np.testing.assert_allclose(parts, decompose.emd(signal(), max_modes=3), atol=1e-10)


def test_eemd_leaves_no_noise_in_the_residue():
    residue = decompose.eemd(signal(), trials=8)[-1]
    assert np.abs(np.diff(residue, 2)).max() < 1e-3


@every_method
def test_the_global_generator_is_left_alone(function):
    before = np.random.get_state()  # noqa: NPY002
    function(signal())
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@every_method
@pytest.mark.parametrize("x", [[3.0], [0.0] * 50, [0.1] * 77, [-1e300] * 9])
def test_a_constant_is_its_own_residue(function, x):
    np.testing.assert_array_equal(function(x), [x])


@pytest.mark.parametrize("name", ["emd", *ENSEMBLES])
@pytest.mark.parametrize("x", [[1, 2], [1, 3, 2, 4], np.arange(500), np.arange(-50, 50) ** 2, [0] * 20 + [1] * 20])
def test_a_signal_that_does_not_oscillate_is_its_own_residue(name, x):
    np.testing.assert_array_equal(FUNCTIONS[name](x), [x])


@pytest.mark.parametrize("start", [0, 3, 9, 10])
@pytest.mark.parametrize("wave", [np.sign, partial(np.clip, min=-0.5, max=0.5)], ids=["square", "clipped"])
def test_a_flat_topped_wave_is_one_mode(wave, start):
    x = wave(np.sin(2 * np.pi * (np.arange(start, 400) + 0.5) / 20))
    np.testing.assert_allclose(decompose.emd(x + 5), [x, np.full(len(x), 5)], atol=1e-12)


@every_method
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(-2, 2), min_size=1, max_size=150) | st.lists(st.floats(-1e300, 1e300), min_size=1))
def test_awkward_signals_give_finite_rows_that_sum_to_them(function, x):
    parts = function(x)
    assert np.isfinite(parts).all()
    np.testing.assert_allclose(parts.sum(axis=0), x, rtol=0, atol=1e-9 * np.abs(x).max() + 1e-320)


@every_method
@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, 2, np.nan, np.inf], "2 of 4, the first at index 2"),
        ([1, None], "missing or infinite"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked"),
        ([], "empty"),
        (5.0, "one axis"),
        (np.ones((4, 2)), r"shape \(4, 2\)"),
        (["a", "b"], "real numbers"),
        ([1j, 2], "complex"),
        ([[1], [1, 2]], "not an array of numbers"),
        ([1e308, -1e308], "Rescale"),
        (range(10**12), "limit is 10,000,000"),
        (np.broadcast_to(1.0, (10**6, 10**6)), "limit is 250,000,000"),
    ],
)
def test_unusable_signals_are_refused(function, x, message):
    with pytest.raises(DataError, match=message):
        function(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "'trials' cannot be 0"),
        ({"trials": 10**9}, "10000"),
        ({"trials": 2.5}, "'trials' cannot be 2.5"),
        ({"epsilon": -1}, "'epsilon' cannot be -1"),
        ({"epsilon": np.nan}, "finite"),
        ({"max_modes": -1}, "max_modes=-1"),
        ({"seed": -1}, "seed=-1"),
        ({"workers": 0}, "workers=0"),
        ({"form": "torres"}, "'pyemd' or 'improved'"),
        ({"noise": np.zeros((3, 10))}, r"need \(3, 400\)"),
        ({"noise": np.zeros((3, 400)), "trials": 5}, r"need \(5, 400\)"),
    ],
)
def test_unusable_settings_are_refused(options, message):
    with pytest.raises(SettingError, match=message):
        decompose.ceemdan(signal(), **options)


def test_noise_must_be_finite():
    with pytest.raises(DataError, match="noise has missing"):
        decompose.eemd(signal(), noise=np.full((2, 400), np.nan))


def test_too_much_noise_is_refused_before_it_is_drawn():
    with pytest.raises(SettingError, match="10,000 trials × 100,000 samples"):
        decompose.ceemdan(np.zeros(100_000), trials=10_000)


@pytest.mark.parametrize("function", [decompose.eemd, decompose.ceemdan])
def test_memory_holds_the_noise_once_and_not_its_modes(function):
    x, trials = signal(2000), 400
    function(x[:50], trials=2)
    tracemalloc.start()
    try:
        function(x, trials=trials, max_modes=4, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.3 * trials * x.nbytes
