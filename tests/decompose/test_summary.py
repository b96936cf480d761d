import numpy as np
import pytest

from foreloom.core.errors import DataError
from foreloom.decompose import summarise

T = np.arange(2400)
PARTS = np.array([np.sin(2 * np.pi * T / 24 + 1), 9 + 3 * np.sin(2 * np.pi * T / 200), np.full(len(T), 0.1)])


@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_periods_and_shares_of_known_tones(scale):
    periods, shares = summarise(PARTS * scale)
    np.testing.assert_allclose(periods, [24, 200, np.nan], rtol=2e-3)
    np.testing.assert_allclose(shares, [0.1, 0.9, 0], atol=1e-9)


def test_columns_before_the_first_window_are_left_out():
    np.testing.assert_equal(summarise(np.hstack([np.full((3, 50), np.nan), PARTS])), summarise(PARTS))


def test_a_trend_has_no_period_and_a_constant_no_share():
    np.testing.assert_equal(tuple(summarise([T])), ([np.nan], [1]))
    np.testing.assert_equal(tuple(summarise([[0.1] * 7])), ([np.nan], [0]))


@pytest.mark.parametrize("components", [T, [[np.nan]], [[1, np.inf]]])
def test_unusable_components_are_refused(components):
    with pytest.raises(DataError):
        summarise(components)
