"""Axes, stages and boxes, against hand-worked values."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from foreloom.search.goose.axes import ChoiceAxis, NumberAxis, draw_axis
from foreloom.search.goose.stages import Box, Schedule, Stage


@pytest.mark.parametrize(
    ("axis", "value", "position"),
    [
        (NumberAxis(-5, 15), 0, 0.25),
        (NumberAxis(1e-5, 1e-1, log=True), 1e-4, 0.25),
        (NumberAxis(1, 4, step=1), 2, 0.375),
        (NumberAxis(16, 64, step=16, offset=0.2), 48, 0.55),
        (NumberAxis(1, 4, step=1, log=True), 2, math.log(4) / math.log(9)),
        (ChoiceAxis((2, 0, 3, 1)), 3, 0.625),
    ],
)
def test_values_and_positions_correspond(axis, value, position):
    assert axis.encode(np.array([value, np.nan])) == pytest.approx([position, np.nan], nan_ok=True)
    assert axis.decode(position) == pytest.approx(value)


def test_every_integer_owns_an_equal_share_of_its_axis():
    axis = NumberAxis(1, 3, step=1)
    assert [axis.decode(position) for position in (0, 0.33, 0.34, 0.66, 0.67, 1)] == [1, 1, 2, 2, 3, 3]


DISTRIBUTIONS = st.one_of(
    st.builds(lambda low, width: FloatDistribution(low, low + width), st.floats(-1e6, 1e6), st.floats(1e-3, 1e6)),
    st.builds(lambda low, by: FloatDistribution(low, low * by, log=True), st.floats(1e-9, 1), st.floats(2, 1e9)),
    st.builds(lambda steps: FloatDistribution(0.1, (1 + steps) / 10, step=0.1), st.integers(1, 99)),
    st.builds(
        lambda low, step: IntDistribution(low, low + 7 * step, step=step), st.integers(-99, 99), st.integers(1, 9)
    ),
    st.builds(lambda low, by: IntDistribution(low, low * by, log=True), st.integers(1, 99), st.integers(2, 9999)),
    st.builds(lambda count: CategoricalDistribution(range(count)), st.integers(2, 9)),
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(DISTRIBUTIONS, st.floats(0, 1), st.integers(0, 99))
def test_any_position_decodes_to_a_valid_value_that_survives_the_round_trip(distribution, position, seed):
    axis = draw_axis(distribution, np.random.default_rng(seed))
    value = axis.decode(position)
    assert distribution._contains(value)
    assert abs(axis.decode(float(axis.encode(np.array([value]))[0])) - value) <= axis.tolerance(value)


def test_the_default_schedule_is_the_articles_one_plus_twenty_then_ten_iterations():
    schedule = Schedule(trials=372, population=12, stages=2)
    assert schedule.stage(0) == schedule.stage(251) == Stage(0, 252, fine=False)
    assert schedule.stage(252) == schedule.stage(371) == Stage(252, 120, fine=True)
    assert schedule.stage(372) == schedule.stage(491) == Stage(372, 120, fine=True)


def test_one_stage_or_one_iteration_has_no_fine_stage():
    assert Schedule(trials=372, population=12, stages=1).stage(400) == Stage(372, 372, fine=False)
    assert Schedule(trials=10, population=12, stages=2).stage(9) == Stage(0, 10, fine=False)


def test_the_fine_box_stops_at_the_cube_and_leaves_choices_and_unknowns_free():
    box = Box.around(np.array([0.5, 0.1, 0.5, np.nan]), ordered=np.array([True, True, False, True]))
    assert box.low == pytest.approx([0.2, 0, 0, 0])
    assert box.high == pytest.approx([0.8, 0.4, 1, 1])


def test_reflection_folds_back_at_both_faces_as_often_as_needed():
    box = Box(np.full(4, 0.2), np.full(4, 0.6))
    assert box.reflect(np.array([0.3, 0.65, 0.1, 1.15])) == pytest.approx([0.3, 0.55, 0.3, 0.35])
