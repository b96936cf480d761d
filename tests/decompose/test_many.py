"""Series that are decomposed together get what each would get alone."""

import numpy as np
import pytest

from foreloom import decompose
from foreloom.core.arrays import offsets_of
from foreloom.decompose.chain import with_channels
from foreloom.decompose.many import causal_of_each, summaries, whole_of_each
from foreloom.decompose.whole import with_whole_defaults

METHODS = [decompose.EMD(), decompose.EEMD(trials=3), decompose.CEEMDAN(trials=3), decompose.VMD()]


def signals(lengths):
    rng = np.random.default_rng(0)
    each = [rng.normal(size=length).cumsum() * 10.0 ** (i % 3) for i, length in enumerate(lengths)]
    each[1][:] = 5.0
    return each, np.concatenate(each), offsets_of(np.array(lengths))


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_whole_series_of_shared_and_odd_lengths(method):
    each, values, offsets = signals([40, 40, 1, 40, 40, 40, 77, 40, 40, 40, 3, 40])
    method = with_whole_defaults(method)
    alone = [method.whole(signal, 4) for signal in each]
    expected = np.hstack([with_channels(parts, max(map(len, alone))) for parts in alone])
    np.testing.assert_allclose(whole_of_each(values, offsets, method, 4), expected, rtol=0, atol=1e-9)


def test_no_window_spans_two_series():
    each, values, offsets = signals([20, 16, 31])
    method = decompose.CEEMDAN(trials=2)
    found = np.split(causal_of_each(values, offsets, method.prepare(16, 3)), offsets[1:-1], axis=1)
    for signal, parts in zip(each, found, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(signal, 16)
        assert np.isnan(parts[:, :15]).all()
        np.testing.assert_array_equal(parts[:, 15:], method.prepare(16, 3)(windows)[:, :, -1].T)


def test_periods_and_shares_by_hand():
    square = [1, 1, -1, -1, 1, 1, -1, -1]
    first = np.array([square, [3, -3] * 4])
    second = np.array([[np.nan, 2, 2, 2], [np.nan, -1, 0, 1]])
    periods, shares = summaries(np.hstack([first, second, np.ones((2, 1))]), np.array([0, 8, 12, 13]))
    np.testing.assert_allclose(periods, [[4, 2], [np.nan, np.nan], [np.nan, np.nan]])
    np.testing.assert_allclose(shares, [[0.1, 0.9], [0, 1], [0, 0]])
