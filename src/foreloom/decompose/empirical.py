"""EMD, EEMD and CEEMDAN over a batch of signals, one mode at a time.

N: signals, T: trials, n: samples. A whole series is a batch of one whose trials are shared among threads; a batch of
windows runs on one thread. Trials are summed in groups fixed by T and n, so both give the same bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from foreloom.core.arrays import Bools, Floats
from foreloom.decompose.kernels import sifting
from foreloom.decompose.threads import Team, partition

NoiseModes = Callable[[int, slice], Floats]
"""Given a stage, counted from 0, and a group of trials, this returns the noise to add to them at that stage."""

_GROUP_SAMPLES = 32_768  # Enough work to be worth handing to a thread.


@dataclass(frozen=True)
class Sifter:
    """A sifter extracts the modes of `(N, n)` signals of unit variance, which it overwrites, by each method."""

    limit: int
    """The most modes to extract."""
    sifts: int
    """The most sifts for one mode."""

    def emd(self, signals: Floats, team: Team) -> Iterator[Floats]:
        """Yield the modes of plain EMD, fastest first."""
        active = np.ones(len(signals), dtype=np.bool_)
        for stage in range(self.limit):
            modes, found = self.peel(signals, active, final=stage == self.limit - 1)
            if not found.any():
                return
            yield modes

    def eemd(
        self, signals: Floats, team: Team, *, noise: Floats, noise_width: float, keep_noise: bool
    ) -> Iterator[Floats]:
        """Yield each mode's mean over the trials. Without `keep_noise`, one signal takes over the noise's memory."""
        trials, n = noise.shape
        remainders = np.repeat(noise[:, None], len(signals), axis=1) if keep_noise else noise[:, None]  # (T, N, n)
        remainders *= noise_width * np.ptp(signals, axis=1, keepdims=True)
        remainders += signals
        active = np.tile(_oscillating(signals), (trials, 1))  # (T, N)

        def sum_modes(stage: int, group: slice) -> Floats:
            modes, _ = self.peel(
                remainders[group].reshape(-1, n), active[group].reshape(-1), final=stage == self.limit - 1
            )
            return modes.reshape(-1, *signals.shape).sum(axis=0)

        for stage in range(self.limit):
            mode = _mean(partial(sum_modes, stage), trials, n, team)
            if not mode.any():
                return
            yield mode

    def ceemdan(
        self,
        signals: Floats,
        team: Team,
        *,
        noise: NoiseModes,
        trials: int,
        epsilon: float,
        form: Literal["pyemd", "improved"],
    ) -> Iterator[Floats]:
        """Yield the modes of CEEMDAN, which adds the noise's own modes to what remains at each stage."""
        remainders, n = signals, signals.shape[1]
        active = _oscillating(signals)

        def sum_trials(stage: int, amplitudes: Floats, of_modes: bool, group: slice) -> Floats:
            totals = np.zeros(remainders.shape)
            sifting.sum_trials(
                remainders, active, amplitudes, noise(stage, group), of_modes, totals, *sifting.workspace(n), self.sifts
            )
            return totals

        for stage in range(self.limit):
            if stage:
                sifting.retire(remainders, active, True, *sifting.workspace(n), self.sifts)
            if not active.any():
                return
            # PyEMD averages the trials' modes at the first stage, and their local means at every other.
            of_modes = stage == 0 and form == "pyemd"
            mean = _mean(partial(sum_trials, stage, epsilon * remainders.std(axis=1), of_modes), trials, n, team)
            mode = mean if of_modes else remainders - mean
            mode[~active] = 0.0
            remainders -= mode
            yield mode

    def peel(self, remainders: Floats, active: Bools, *, final: bool) -> tuple[Floats, Bools]:
        """Take the fastest mode out of each active row, and return the modes and which rows had one."""
        modes, found = np.zeros(remainders.shape), np.zeros(len(remainders), dtype=np.bool_)
        sifting.peel(remainders, active, final, modes, found, *sifting.workspace(remainders.shape[1]), self.sifts)
        return modes, found


class NoiseStream:
    """A stream gives the `NoiseModes` of `(T, n)` white noise, sifting each as it is asked for.

    It consumes `noise` and holds nothing else of that size. Each trial must be asked for its stages in order. A
    noise's residue counts as its last mode, and later ones are zero.
    """

    def __init__(self, noise: Floats, form: Literal["pyemd", "improved"], sifter: Sifter) -> None:
        self._remainders = noise
        self._active = np.ones(len(noise), dtype=np.bool_)
        self._gains = np.zeros((len(noise), 1))
        self._form, self._sifter = form, sifter

    def __call__(self, stage: int, group: slice) -> Floats:
        remainders = self._remainders[group]
        modes, found = self._sifter.peel(remainders, self._active[group], final=False)
        if not found.all():
            modes[~found] = remainders[~found]
            remainders[~found] = 0.0
        if stage == 0:
            deviations = modes.std(axis=1, keepdims=True)
            np.divide(1.0, deviations, out=self._gains[group], where=deviations > 0)
        if stage == 0 or self._form == "pyemd":
            modes *= self._gains[group]
        return modes

    def stored(self, stages: int) -> NoiseModes:
        """Sift this many stages now, and return the same modes in a form that serves any number of signals."""
        bank = [self(stage, slice(None)) for stage in range(stages)]
        return lambda stage, group: bank[stage][group]


def _oscillating(signals: Floats) -> Bools:
    """Return which rows have a mode of their own. Adding noise to the others would only decompose the noise."""
    active = np.ones(len(signals), dtype=np.bool_)
    sifting.retire(signals, active, False, *sifting.workspace(signals.shape[1]), 0)
    return active


def _mean(sum_group: Callable[[slice], Floats], trials: int, n: int, team: Team) -> Floats:
    """Return the mean over all trials, given a function that sums a group of them."""
    groups = 1 << (trials * n // _GROUP_SAMPLES).bit_length()  # A power of two shares out evenly.
    sums = team.map(sum_group, partition(trials, -(-trials // groups)))
    total = next(sums)
    for part in sums:
        total += part
    total /= trials
    return total
