import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import panel_of

from foreloom.core.errors import DataError
from foreloom.core.plan import Plan, training_origins
from foreloom.core.task import Column, Task
from foreloom.core.windows.batches import Windows
from foreloom.core.windows.framing import Framing
from foreloom.core.windows.scaling import Statistics, window_scale
from foreloom.core.windows.seasons import phase_mean

NAN = np.nan
value = st.floats(-100, 100)
one_series = st.tuples(value, st.lists(value | st.just(NAN), max_size=25)).map(lambda pair: [pair[0], *pair[1]])
many_series = st.lists(one_series, min_size=1, max_size=4)


@given(many_series)
def test_gaps_are_filled_as_pandas_fills_each_series(targets):
    expected = np.concatenate([pd.Series(target).ffill() for target in targets])
    np.testing.assert_array_equal(panel_of(*targets).filled, expected)


@given(many_series, st.integers(1, 30), st.integers(1, 4))
def test_phase_means_match_a_rolling_mean_of_each_phase(targets, period, cycles):
    def expected(target):
        phases = pd.Series(target).groupby(np.arange(len(target)) % period)
        return phases.transform(lambda values: values.rolling(cycles, min_periods=1).mean().ffill())

    means = phase_mean(panel_of(*targets), period, cycles)
    np.testing.assert_allclose(means, np.concatenate([expected(target) for target in targets]), atol=1e-9)


def test_until_ends_each_series_at_its_last_observed_value():
    panel = panel_of([1, 2, NAN, 4], [5, 6], [7], starts=[0, 1, 9]).until(2)
    assert panel.lengths.tolist() == [2, 2, 0]
    assert panel.target.tolist() == [1, 2, 5, 6]


def test_actuals_stop_at_the_end_of_a_series():
    panel = panel_of([1, 2, 3], [4, 5])
    np.testing.assert_array_equal(panel.actuals(panel.origins(np.array([1, 3])), 2), [[3, NAN], [5, NAN]])


def test_a_window_is_scaled_by_its_observed_values():
    panel = panel_of([2, NAN, 4, 6, 1000])
    scale = window_scale(panel, panel.origins(np.array([3])), 4)
    assert scale.level == pytest.approx([4])
    assert scale.scale == pytest.approx([np.sqrt(8 / 3 * 1.05)])


def test_a_calm_window_keeps_a_scale_from_the_time_before():
    panel = panel_of([*np.random.default_rng(0).normal(size=300), *[0.0] * 20])
    assert 0.1 < window_scale(panel, panel.last_observed(), 10).scale[0] < 0.4


def test_a_short_series_is_padded_and_masked():
    task = Task(horizon=2, columns=(Column(name="x", role="known"), Column(name="c", role="past", levels=3)))
    panel = panel_of([9] * 5, [1, NAN, 3, 0, 0], columns=[np.array([0.0, 1] * 5), np.full(10, 2)])
    framing = Framing(task, Statistics.of(panel, task), lookback=5)
    batch, _ = Windows.of(panel, framing).gather(panel.origins(np.array([7])))
    assert batch.present.tolist() == [[False, False, True, True, True]]
    assert batch.past[0, :, 1].tolist() == [0, 0, 1, 0, 1]
    assert np.sign(batch.past[0, :, 0]).tolist() == [0, 0, -1, 0, 1]
    assert batch.known[0, :, 0].tolist() == [0, 0, 1, -1, 1, -1, 1]
    assert batch.past_codes[0, :, 0].tolist() == [0, 0, 2, 2, 2]


@given(st.integers(1, 20), st.integers(3, 300))
def test_training_and_validation_share_no_target(horizon, extra):
    panel = panel_of(np.arange(horizon + extra), np.arange(2, horizon + extra), starts=[0, 2])
    plan = Plan.default(panel, horizon)
    training = plan.training(panel)
    learned = training.actuals(training_origins(training, horizon), horizon)
    judged = panel.actuals(plan.validation(panel, horizon), horizon)
    assert np.nanmax(learned) < np.nanmin(judged)
    assert np.isfinite(judged[:, -1]).any()


def test_too_little_history_gives_the_rows_found_and_needed():
    with pytest.raises(DataError, match=r"has 10 rows.*horizon of 24 needs 27; add 17 more, or use horizon=7"):
        Plan.default(panel_of(np.arange(10)), 24)
