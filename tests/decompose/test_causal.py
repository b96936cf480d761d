"""The methods as settings, their splitters, and the causal series."""

import tracemalloc

import numpy as np
import pytest
from pydantic import ValidationError

from foreloom.core.errors import DataError, SettingError
from foreloom.decompose import CEEMDAN, EEMD, EMD, METHODS, VMD, causal, ceemdan

WINDOW = 67
CHOICES = [EMD(), EEMD(trials=5), CEEMDAN(trials=5), CEEMDAN(trials=5, form="improved", modes=8), VMD(modes=3, tau=0.1)]
every_method = pytest.mark.parametrize("method", CHOICES, ids=repr)


def mixed_windows(count=40):
    rows = np.random.default_rng(0).normal(size=(count, WINDOW))
    rows[::3] = rows[::3].cumsum(axis=1)
    rows[1], rows[2], rows[4] = 4.2, np.arange(WINDOW), np.sin(np.arange(WINDOW) / 3)
    rows[5] *= 1e200
    rows[7] = np.round(rows[7])
    return rows


@every_method
def test_channels_are_the_whole_decomposition_padded_with_zeros(method):
    rows = mixed_windows()
    parts = method.prepare(WINDOW, seed=3)(rows)
    assert parts.shape == (len(rows), method.channels(WINDOW), WINDOW)
    np.testing.assert_array_equal(rows, mixed_windows())
    for row, channels in zip(rows, parts, strict=True):
        *modes, residue = method.whole(row, seed=3)
        zeros = np.zeros((len(channels) - len(modes) - 1, WINDOW))
        np.testing.assert_array_equal(channels, np.vstack([*modes, zeros, residue]))
        np.testing.assert_allclose(channels.sum(axis=0), row, atol=1e-12 * np.abs(row).max())
    assert not parts[1, :-1].any()


@every_method
def test_a_row_depends_on_no_other_row_or_thread(method):
    rows, splitter = mixed_windows(2100), method.prepare(WINDOW, seed=0)
    together = splitter(rows, workers=1)
    order = np.random.default_rng(1).permutation(len(rows))[:1500]
    np.testing.assert_array_equal(splitter(rows[order], workers=3), together[order])
    np.testing.assert_array_equal(splitter(np.asfortranarray(rows[:9])), together[:9])
    np.testing.assert_array_equal(splitter(rows[11:12]), together[11:12])
    assert splitter(rows[:0]).shape == (0, *together.shape[1:])


@pytest.mark.parametrize("name", METHODS)
def test_the_future_changes_nothing(name):
    x = np.random.default_rng(2).normal(size=200)
    changed = np.concatenate([x[:120], 1e6 * x[120:]])
    parts = causal(x, name, window=32)
    np.testing.assert_array_equal(causal(changed, name, window=32)[:, :120], parts[:, :120])
    np.testing.assert_array_equal(causal(x[:120], name, window=32), parts[:, :120])
    assert np.isnan(parts[:, :31]).all()
    np.testing.assert_allclose(parts[:, 31:].sum(axis=0), x[31:], atol=1e-12)


def test_a_column_is_the_end_of_its_windows_decomposition():
    x = np.random.default_rng(3).normal(size=150)
    parts = causal(x, CEEMDAN(trials=7), window=100, seed=4, modes=3)
    np.testing.assert_array_equal(parts[:, 120], ceemdan(x[21:121], trials=7, max_modes=3, seed=4)[:, -1])


def test_a_long_series_goes_in_reported_batches_of_bounded_size():
    x, reports = np.random.default_rng(4).normal(size=20_000), []
    expected = EMD().whole(x[-256:])[-1, -1]
    tracemalloc.start()
    try:
        parts = causal(x, "emd", workers=2, progress=lambda *report: reports.append(report))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6  # All the windows' components would take 283 MB.
    assert len(reports) > 1
    assert reports == sorted(set(reports))
    assert reports[-1] == (19_745, 19_745)
    assert parts[-1, -1] == expected
    np.testing.assert_allclose(parts[:, 255:].sum(axis=0), x[255:], atol=1e-12)


@pytest.mark.parametrize(("window", "channels"), [(4, 2), (16, 3), (255, 6), (256, 7)])
def test_the_default_number_of_modes_follows_the_window(window, channels):
    assert EMD().channels(window) == channels
    assert EMD(modes=5).channels(window) == 6


@every_method
def test_methods_are_values(method):
    again = METHODS[method.name].model_validate_json(method.model_dump_json())
    assert {method, again} == {method}
    with pytest.raises(ValidationError, match="frozen"):
        method.modes = 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "cemdan"}, SettingError, "did you mean 'ceemdan'"),
        ({"trails": 3}, SettingError, "did you mean 'trials'"),
        ({"method": "vmd", "alpha": 0}, SettingError, "'alpha' cannot be 0"),
        ({"window": 2}, SettingError, "from 4 to 65,536"),
        ({"window": 10**9}, SettingError, "from 4 to 65,536"),
        ({"window": 20_000, "trials": 10_000}, SettingError, "limit is 250,000,000"),
        ({"window": 128}, DataError, "Add 28 earlier samples"),
    ],
)
def test_mistakes_are_explained(options, error, message):
    with pytest.raises(error, match=message):
        causal(np.arange(100), **options)


def test_a_splitter_refuses_other_lengths_and_gaps():
    splitter = EMD().prepare(8, seed=0)
    with pytest.raises(DataError, match=r"takes \(N, 8\)"):
        splitter(np.zeros((3, 9)))
    with pytest.raises(DataError, match="index 1, 2"):
        splitter(np.where(np.arange(16).reshape(2, 8) == 10, np.nan, 0))
