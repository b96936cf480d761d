"""Ridge's features: some shared by all steps of a window, and some belonging to one step."""

import numpy as np

from foreloom.core.arrays import Floats, Ints
from foreloom.core.windows.batches import Batch
from foreloom.core.windows.framing import Framing
from foreloom.models.linear.label_effects import Effects, total_effect

_RECENT, _BLOCKS = 32, 24
"""The target's newest values enter one by one, and the rest of the look-back as this many block means."""
_SPANS = (1, 2, 3, 12)
"""Other inputs enter as their means over this many last steps."""
MOST_LEVELS = 64
"""A category with more codes than this gets no feature for each. If it is known, it gets label effects instead."""


def _block_means(lookback: int) -> Floats:
    """Return the (L, blocks) matrix that averages the look-back in blocks."""
    older = max(lookback - _RECENT, 0)
    block = np.concatenate([np.arange(older) * min(_BLOCKS, older) // max(older, 1), np.arange(lookback - older)])
    block[older:] += min(_BLOCKS, older)
    members = block[:, None] == np.arange(block[-1] + 1)
    return members / members.sum(axis=0)


def _recent_means(lookback: int) -> Floats:
    """Return the (L, spans) matrix that gives the mean of the last few values, for each span."""
    members = np.arange(lookback)[::-1, None] < np.array(_SPANS)
    return members / members.sum(axis=0)


def flagged_codes(levels: tuple[int, ...]) -> dict[int, Ints]:
    """Return the codes that get a feature each, by the position of their category among those with these `levels`."""
    return {j: np.arange(1, count) for j, count in enumerate(levels) if 1 < count <= MOST_LEVELS}


def _one_hot(codes: np.ndarray, levels: tuple[int, ...]) -> list[np.ndarray]:
    return [codes[..., j, None] == flagged for j, flagged in flagged_codes(levels).items()]


class Design:
    """A design lays out the features. They predict the change from the last value, so zero weights are naive."""

    def __init__(self, framing: Framing) -> None:
        self.lookback, self.horizon = framing.lookback, framing.task.horizon
        self.past, self.known, self.static = (framing.channels(role) for role in ("past", "known", "static"))
        self.blocks, self.recent = _block_means(self.lookback), _recent_means(self.lookback)

        self.with_effects = [j for j, count in enumerate(self.known.levels) if count > MOST_LEVELS]
        """The positions among the known categories of those that have too many labels for a feature each."""
        self.unread = [
            name
            for channels in (self.past, self.static)
            for name, count in zip(channels.categories, channels.levels, strict=True)
            if count > MOST_LEVELS
        ]

        def flags(levels: tuple[int, ...]) -> int:
            return sum(map(len, flagged_codes(levels).values()))

        own = 1 + self.blocks.shape[1] + len(_SPANS) * len(self.known.reals)
        covariates = (
            len(_SPANS) * (len(self.past.reals) - 1)
            + len(self.static.reals)
            + flags(self.past.levels + self.static.levels)
        )
        self.shared = own + covariates
        self.size = self.shared + len(self.known.reals) + flags(self.known.levels)
        self.is_covariate = (np.arange(self.size) >= own) & (np.arange(self.size) < self.shared)
        self.is_anchor = np.arange(self.size) == self.blocks.shape[1]
        """The last value and the level against the background say how far a series reverts, and are not penalised."""
        if framing.scaling == "window":
            self.is_anchor[own + len(_SPANS) * (len(self.past.reals) - 1)] = True
        self.chunk_size = max(1, 2_000_000 // (self.shared + self.horizon * (self.size - self.shared + 1)))

    def features(self, batch: Batch[np.ndarray]) -> tuple[Floats, Floats]:
        """Return the (N, ·) shared features and the (N, H, ·) features of each step."""
        count, lookback = batch.present.shape
        last = slice(max(lookback - max(_SPANS), 0), lookback)
        shared = [
            np.ones((count, 1)),
            batch.past[..., 0] @ self.blocks,
            (self.recent[last].T @ batch.known[:, last]).reshape(count, -1),
            (self.recent[last].T @ batch.past[:, last, 1:]).reshape(count, -1),
            batch.static,
            *_one_hot(batch.past_codes[:, -1], self.past.levels),
            *_one_hot(batch.static_codes, self.static.levels),
        ]
        each = [batch.known[:, lookback:], *_one_hot(batch.known_codes[:, lookback:], self.known.levels)]
        return np.concatenate(shared, axis=-1), np.concatenate(each, axis=-1, dtype=np.float64)

    def apply(self, batch: Batch[np.ndarray], weights: Floats, effects: Effects) -> Floats:
        """Return the (N, H) forecast in scaled units."""
        shared, each = self.features(batch)
        change = shared @ weights[:, : self.shared].T + np.einsum("nhf,hf->nh", each, weights[:, self.shared :])
        return batch.past[:, -1, :1] + change + total_effect(effects, batch.known_codes[:, self.lookback :])

    def accumulate(self, products: Floats, steps: Ints, shared: Floats, each: Floats, gains: Floats, y: Floats) -> None:
        """Add each step's [X y]ᵀ[X y], where a row of X is that window's features times its (N,) gain.

        A row counts where the (N, H) `y` is not NaN. So the shared features' product is taken once for all steps,
        and each step takes out the few rows that it lacks.
        """
        shared, split = shared * gains[:, None], self.shared
        whole = shared.T @ shared
        for product, step in zip(products, steps, strict=True):
            own = np.column_stack([each[:, step] * gains[:, None], y[:, step]])
            own[lacking := np.isnan(y[:, step])] = 0.0
            absent, cross = shared[lacking], shared.T @ own
            product[:split, :split] += whole - absent.T @ absent if len(absent) else whole
            product[:split, split:] += cross
            product[split:, :split] += cross.T
            product[split:, split:] += own.T @ own
