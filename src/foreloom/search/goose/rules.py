"""The three forms of GOOSE. Each gives the next point of the unit cube, with NaN where it has nothing to go on."""

import math

import numpy as np

from foreloom.core.arrays import Floats
from foreloom.search.goose.flock import Flock
from foreloom.search.goose.moves import HEAVY, Draw

# The repaired form's lengths, as fractions of each range. docs/goose.md says how they were chosen.
FIRST_STEP = 0.2
LAST_STEP_TIMES_TRIALS = 2.0
WAKE_SPREAD = 0.9
WAKE_JITTER = 0.3
LIGHT_STEP = 0.6
LIGHT_SHARE = 0.1
# Rough sizes of rule A's and rule B's offsets, which bring them to the scale of the unit cube.
HEAVY_UNIT = 17.0
LIGHT_UNIT = 400.0


def repaired(flock: Flock, rng: np.random.Generator, stretch: float = 1.0) -> Floats:
    """Return the next point by the three intended moves from the best one, sized by the flock and the budget."""
    schedule, stage, box = flock.schedule, flock.stage, flock.box
    scouts = min(schedule.population, max(2, schedule.trials // 5))
    # A stage that repeats past the budget repeats its step lengths too.
    spent = flock.turn + (schedule.trials - stage.length if stage.fine else 0)
    if spent < scouts:
        return box.draw(rng)
    progress = (spent - scouts) / (schedule.trials - scouts)
    best = flock.best()
    neighbours = np.nan_to_num(flock.points[flock.ranking[1 : schedule.population]] - best)
    draw = Draw.of(Draw.uniforms(rng, 1, len(best))[0])
    offset = repaired_offset(draw, neighbours, progress, schedule.trials, rng)
    return box.reflect(box.clip(best) + stretch * offset)


def repaired_offset(draw: Draw, neighbours: Floats, progress: float, trials: int, rng: np.random.Generator) -> Floats:
    """Return the (D,) offset of one move. `neighbours` holds the (K, D) offsets of the next best points."""
    count, dimensions = neighbours.shape
    step = FIRST_STEP * min(LAST_STEP_TIMES_TRIALS / trials / FIRST_STEP, 1.0) ** progress
    alpha = 1 - progress / 2
    if draw.move == "wake":
        # A normal draw with the neighbours' covariance: long along valleys, and wide for as long as noise keeps
        # the good points apart. The jitter covers the directions that they do not span.
        spread = (rng.standard_normal((count, 1)) * neighbours).sum(axis=0) / math.sqrt(max(count, 1))
        return WAKE_SPREAD * alpha * spread + WAKE_JITTER * step * rng.standard_normal(dimensions)
    signs = np.where(rng.random(dimensions) < 0.5, -1.0, 1.0)
    if draw.move == "heavy":
        return step * signs * draw.heavy_offset() / HEAVY_UNIT
    chosen = (rng.random(dimensions) < LIGHT_SHARE) | (np.arange(dimensions) == rng.integers(dimensions))
    return LIGHT_STEP * alpha * chosen * signs * draw.light_offset() / LIGHT_UNIT


def article(flock: Flock, rng: np.random.Generator) -> Floats:
    """Return the next point by the GOOSE-Transformer-LSTM article's rules: land near the leader, or walk towards it."""
    box = flock.box
    if flock.turn < flock.schedule.population:
        return box.draw(rng)
    leader, position = flock.leader(), flock.position()
    if rng.random() < 0.6:
        return box.clip(leader + 0.1 * box.width * rng.standard_normal(len(leader)))
    return box.clip(position + rng.random() * (leader - position))


def published(flock: Flock, rng: np.random.Generator) -> Floats:
    """Return the next point as the authors' code does, faults included.

    Its lengths are in the parameters' own units.
    """
    stage, box, population = flock.stage, flock.box, flock.schedule.population
    if flock.turn < population:
        return box.draw(rng)
    # A move depends on the draws of all earlier moves, so the stage's draws come from one stream that can be replayed.
    stream = np.random.default_rng(np.random.SeedSequence(flock.seed, spawn_key=(stage.start,)))
    rows = Draw.uniforms(stream, flock.turn - population + 1, len(flock.spans))
    alpha = 2 - 2 * (flock.turn // population - 1) / math.ceil(stage.length / population)
    offset = published_offset([Draw.of(row) for row in rows], population, alpha * rng.standard_normal(len(flock.spans)))
    return box.clip(flock.position() if offset is None else flock.leader() + offset / flock.spans)


def published_offset(draws: list[Draw], population: int, noise: Floats) -> Floats | None:
    """Return the last draw's offset from the leader, or None if its goose stays where it is."""
    draw = draws[-1]
    if draw.move == "wake":
        return min(earlier.total_time for earlier in draws if earlier.move == "wake") * noise
    # The code tests every goose's latest stone at once, and no branch leads to rule B.
    if draw.move == "heavy" and all(earlier.weight >= HEAVY for earlier in draws[-population:]):
        return draw.heavy_offset()
    return None
