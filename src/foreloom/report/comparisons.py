"""A backtest's models against each other, as a table and in words."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, group_mean
from foreloom.core.model import Prediction
from foreloom.evaluation.backtest import Results
from foreloom.evaluation.significance import Comparison, compare, fewest_cutoffs, overlap
from foreloom.stats.losses import LossKind, cell_losses
from foreloom.tables.write.results import join_columns


def cutoff_losses(results: Results, loss: LossKind) -> Floats:
    """Return the (models, cutoffs) mean loss over series, steps and seeds, each series in its seasonal changes."""
    ticks, groups = np.unique(results.cutoffs, return_inverse=True)
    change = results.series_scales.absolute_change
    losses = []
    for repeats in results.repeats:
        units = np.where(change > 0, change, np.nan)[repeats[0].series, None]
        seeds = (
            cell_losses(loss, Prediction(each.point, each.quantiles), each.actual, units, each.levels)
            for each in repeats
        )
        cells = sum(seeds, np.zeros(1)) / len(repeats)
        losses.append(group_mean(cells.ravel(), groups.repeat(cells.shape[1]), len(ticks)))
    return np.array(losses)[:, ~np.isnan(losses[0])]


def comparison_table(pairs: dict[tuple[str, str], Comparison]) -> pa.Table:
    """Return a row for each pair of models, with the gain, its interval and the verdict."""
    names = {"model": [model for model, _ in pairs], "against": [other for _, other in pairs]}
    figures = np.reshape(list(pairs.values()), (-1, len(Comparison._fields))).T
    verdicts = {"verdict": [each.verdict for each in pairs.values()]}
    return join_columns(names, dict(zip(Comparison._fields, figures, strict=True)), verdicts)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The comparison of each model with every later one. The baselines come last, and are not compared together."""

    results: Results
    labels: list[str]
    loss: LossKind
    baselines: frozenset[str]

    @cached_property
    def _losses(self) -> Floats:
        return cutoff_losses(self.results, self.loss)

    @cached_property
    def _lags(self) -> int:
        return overlap(np.unique(self.results.cutoffs), self.results.task.horizon)

    @cached_property
    def _places(self) -> dict[tuple[str, str], tuple[int, int]]:
        simple = [label in self.baselines for label in self.labels]
        every = list(itertools.combinations(np.argsort(simple, kind="stable").tolist(), 2))
        return {(self.labels[a], self.labels[b]): (a, b) for a, b in [p for p in every if not simple[p[0]]] or every}

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Comparison]:
        """The test of each pair, under the two labels."""
        return dict(zip(self._places, compare(self._losses, list(self._places.values()), self._lags), strict=True))

    def gain(self, model: str, other: str) -> float:
        """Return a model's gain over another without the cost of a test, or NaN where the two are not compared."""
        if not (places := self._places.get((model, other)) or self._places.get((other, model), ())[::-1]):
            return math.nan
        return compare(self._losses[list(places)].sum(axis=1, keepdims=True), [(0, 1)], 1)[0].gain

    def sentences(self) -> list[str]:
        """Compare each model with the baseline that it gains least on, and the best with the next best, in words."""
        gains = sorted(
            (found.gain, other, model) for (model, other), found in self.pairs.items() if not math.isnan(found.gain)
        )
        hardest = {model: (gain, other) for gain, other, model in reversed(gains) if other in self.baselines}
        ranked = sorted(hardest, key=lambda model: (-hardest[model][0], self.labels.index(model)))
        pairs = [(model, hardest[model][1]) for model in ranked]
        pairs += [pair for pair in self.pairs if set(pair) == set(ranked[:2])]
        lines = [self._sentence(*pair) for pair in pairs if not math.isnan(self.pairs[pair].gain)]
        cutoffs, needed = self._losses.shape[1], fewest_cutoffs(self._lags)
        if lines and cutoffs < needed:
            lines.append(
                f"{cutoffs} cutoff(s) are too few to tell a real difference from luck; "
                f"that takes {needed} at this spacing."
            )
        return lines

    def _sentence(self, model: str, other: str) -> str:
        found = self.pairs[model, other]
        text = (
            f"{model} has {abs(found.gain):.1%} {'less' if found.gain >= 0 else 'more'} {self.loss} loss than {other}"
        )
        if math.isnan(found.p_value):
            return f"{text}."
        chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
        real = "a real difference" if found.verdict in ("better", "worse") else "which could be luck"
        return f"{text}, {real} ({chance}; 95% interval of the gain {found.gain_low:.1%} to {found.gain_high:.1%})."
