"""A backtest's models against each other, as a table and in words."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from foreloom.core.arrays import Floats, group_mean
from foreloom.core.model import Prediction
from foreloom.evaluation.backtest import Results
from foreloom.evaluation.losses import LossKind, cell_losses
from foreloom.evaluation.significance import Comparison, compare, fewest_cutoffs, overlap
from foreloom.tables.frames import join_columns


def cutoff_losses(results: Results, loss: LossKind) -> Floats:
    """(models, cutoffs) The mean loss over series, steps and seeds, each series in units of its seasonal change."""
    ticks, groups = np.unique(results.cutoffs, return_inverse=True)
    change = results.yardsticks.absolute_change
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
    names = {"model": [model for model, _ in pairs], "against": [other for _, other in pairs]}
    figures = np.reshape(list(pairs.values()), (-1, len(Comparison._fields))).T
    verdicts = {"verdict": [each.verdict for each in pairs.values()]}
    return join_columns(names, dict(zip(Comparison._fields, figures, strict=True)), verdicts)


@dataclass(frozen=True)
class Comparisons:
    """Each model against every later one. The baselines come last, and are not set against each other."""

    loss: LossKind
    pairs: dict[tuple[str, str], Comparison]
    cutoffs: int
    needed: int
    baselines: frozenset[str]

    @classmethod
    def of(cls, results: Results, labels: list[str], loss: LossKind, baselines: frozenset[str]) -> "Comparisons":
        simple = [label in baselines for label in labels]
        every = list(itertools.combinations(np.argsort(simple, kind="stable").tolist(), 2))
        pairs = [pair for pair in every if not simple[pair[0]]] or every
        losses = cutoff_losses(results, loss)
        lags = overlap(np.unique(results.cutoffs), results.task.horizon)
        found = zip(pairs, compare(losses, pairs, lags), strict=True)
        return cls(
            loss,
            {(labels[a], labels[b]): each for (a, b), each in found},
            losses.shape[1],
            fewest_cutoffs(lags),
            baselines,
        )

    def table(self) -> pa.Table:
        return comparison_table(self.pairs)

    def sentences(self) -> list[str]:
        """Each model against the baseline that it gains least on, and the best model against the next best."""
        against = {}
        for (model, other), found in sorted(self.pairs.items(), key=lambda item: -item[1].gain):
            if other in self.baselines:
                against[model] = other, found
        ranked = sorted(against, key=lambda model: -against[model][1].gain)
        pairs = [(model, against[model][0]) for model in ranked]
        pairs += [pair for pair in self.pairs if set(pair) == set(ranked[:2])]
        told = [self._sentence(*pair) for pair in pairs if not math.isnan(self.pairs[pair].gain)]
        if told and self.cutoffs < self.needed:
            told.append(
                f"{self.cutoffs} cutoff(s) are too few to tell a real difference from luck; "
                f"that takes {self.needed} at this spacing."
            )
        return told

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
