"""The moves of the three forms, against hand-worked values and their stated frequencies."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from foreloom.search.goose import rules
from foreloom.search.goose.flock import Flock
from foreloom.search.goose.moves import Draw
from foreloom.search.goose.stages import Schedule

# τ = 0.5 + 0.5 = 1, so D·(τ/2)² = 171.6·s/4 = (32.175, 10.725).
HEAVY = Draw(phase=0.9, chance=0.9, coefficient=0.1, weight=16, fall=np.array([0.5, 0.5]), sound=np.array([0.75, 0.25]))
LIGHT = replace(HEAVY, weight=10)
WAKE = replace(HEAVY, phase=0.1)


def flock(points, ranking, *, seed=0, span=1.0):
    """Two geese on two axes, about to place the trial after `points`."""
    return Flock(
        schedule=Schedule(trials=20, population=2, stages=1),
        seed=seed,
        number=len(points),
        points=np.array([*points, [np.nan, np.nan]]),
        ranking=np.array(ranking, dtype=np.intp),
        spans=np.full(2, span),
        ordered=np.ones(2, dtype=bool),
    )


def offsets(draw, neighbours=None, progress=0.0, count=1500):
    rng = np.random.default_rng(0)
    neighbours = np.empty((0, len(draw.fall))) if neighbours is None else np.array(neighbours)
    return np.array([rules.repaired_offset(draw, neighbours, progress, 100, rng) for _ in range(count)])


def test_the_stones_offsets_match_the_formulas():
    assert HEAVY.heavy_offset() == pytest.approx([32.175 - 19.62, 10.725 - 19.62])
    assert LIGHT.light_offset() == pytest.approx([4.905 * 32.175, 4.905 * 10.725])


def test_the_intended_branches_have_their_stated_shares():
    draws = [Draw.of(row) for row in Draw.uniforms(np.random.default_rng(0), 10_000, 2)]
    shares = {move: count / len(draws) for move, count in Counter(draw.move for draw in draws).items()}
    assert shares == pytest.approx({"wake": 1 / 2, "heavy": 4 / 15, "light": 7 / 30}, abs=0.015)
    assert {draw.weight for draw in draws} == set(range(5, 26))
    assert max(draw.coefficient for draw in draws) == 0.17


def test_published_waking_scales_by_the_least_time_of_any_waking_move():
    quick = replace(WAKE, fall=np.array([0.1, 0.1]), sound=np.array([0.2, 0.2]))
    quicker_stone = replace(HEAVY, fall=np.zeros(2), sound=np.zeros(2))
    assert rules.published_offset([quick, quicker_stone, WAKE], 2, np.array([1.0, -2.0])) == pytest.approx([0.3, -0.6])


def test_published_stones_move_only_when_every_goose_holds_a_heavy_one():
    noise = np.ones(2)
    assert rules.published_offset([LIGHT, HEAVY, HEAVY], 2, noise) == pytest.approx([12.555, -8.895])
    assert rules.published_offset([HEAVY, LIGHT, HEAVY], 2, noise) is None
    assert rules.published_offset([HEAVY, replace(HEAVY, chance=0.1)], 2, noise) is None


def test_published_steps_ignore_the_size_of_the_range():
    def steps(span):
        flocks = [flock([[0.5, 0.5], [0.5, 0.5]], [0, 1], seed=seed, span=span) for seed in range(10)]
        return np.array([rules.published(each, np.random.default_rng(0)) for each in flocks]) - 0.5

    assert steps(1e3).any()
    assert steps(1e3) == pytest.approx(10 * steps(1e4))


def test_the_articles_geese_land_near_the_leader_or_walk_towards_it():
    # Trial 2 is the best, but belongs to the present iteration: trial 0 still leads, and this goose stood at trial 1.
    state = flock([[0.5, 0.5], [0.9, 0.1], [0.0, 0.0]], [2, 0, 1])
    rng = np.random.default_rng(0)
    points = np.array([rules.article(state, rng) for _ in range(1500)])
    walked = np.isclose(points.sum(axis=1), 1)
    assert walked.mean() == pytest.approx(0.4, abs=0.04)
    assert np.quantile(points[walked, 0], [0, 0.5, 1]) == pytest.approx([0.5, 0.7, 0.9], abs=0.025)
    assert points[~walked].mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.01)
    assert points[~walked].std(axis=0) == pytest.approx([0.1, 0.1], abs=0.01)


def test_a_parameter_that_the_best_trial_lacks_comes_from_the_best_that_has_it():
    assert flock([[0.1, 0.2], [0.3, np.nan], [0.5, 0.6]], [1, 2, 0]).best().tolist() == [0.3, 0.6]


@pytest.mark.parametrize(("progress", "step"), [(0, 0.2), (0.5, 0.2 / 10**0.5), (1, 0.02)])
def test_repaired_heavy_stones_go_either_way_and_shrink_over_the_budget(progress, step):
    moves = offsets(HEAVY, progress=progress, count=400)
    assert np.abs(moves) == pytest.approx(np.tile([12.555 * step / 17, 8.895 * step / 17], (400, 1)))
    assert (moves > 0).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.08)


def test_repaired_light_stones_change_few_parameters():
    moves = offsets(replace(LIGHT, fall=np.full(11, 0.5), sound=np.full(11, 0.5)))
    changed = (moves != 0).sum(axis=1)
    assert changed.min() == 1
    assert changed.mean() == pytest.approx(2, abs=0.1)
    assert np.abs(moves[moves != 0]) == pytest.approx(0.6 * 4.905 * 21.45 / 400)


def test_repaired_waking_follows_the_valley_that_the_best_points_trace():
    moves = offsets(WAKE, neighbours=[[0.2, 0.2], [-0.2, -0.2]], progress=1)
    along, across = moves.sum(axis=1) / 2, (moves[:, 0] - moves[:, 1]) / 2**0.5
    assert along.std() == pytest.approx(0.9 * 0.5 * 0.2, rel=0.08)
    assert across.std() == pytest.approx(0.3 * 0.02, rel=0.08)
