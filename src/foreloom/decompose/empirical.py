"""EMD, EEMD and CEEMDAN over a batch of signals, one mode at a time.

N: signals, T: trials, n: samples. A whole series is a batch of one whose trials are shared among threads; a batch of
windows runs on one thread. Trials are summed in groups fixed by T and n, so both give the same bits.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np

from foreloom.decompose.arrays import Flags, Floats
from foreloom.decompose.kernels import sifting
from foreloom.decompose.threads import Team, partition

NoiseModes = Callable[[int, slice], Floats]
"""Takes a stage, counted from 0, and a group of trials; gives the noise to add to those trials at that stage."""

_GROUP_SAMPLES = 32_768  # Enough work to be worth handing to a thread.


def emd(signals: Floats, team: Team, *, limit: int, sifts: int) -> Iterator[Floats]:
    active = np.ones(len(signals), dtype=np.bool_)
    for stage in range(limit):
        modes, found = _peel(signals, active, sifts, final=stage == limit - 1)
        if not found.any():
            return
        yield modes


def eemd(
    signals: Floats, team: Team, *, limit: int, sifts: int, noise: Floats, noise_width: float, keep_noise: bool
) -> Iterator[Floats]:
    """Without `keep_noise` there must be one signal, whose trials take over the noise's memory."""
    trials, n = noise.shape
    remainders = np.repeat(noise[:, None], len(signals), axis=1) if keep_noise else noise[:, None]  # (T, N, n)
    remainders *= noise_width * np.ptp(signals, axis=1, keepdims=True)
    remainders += signals
    active = np.tile(_oscillating(signals), (trials, 1))  # (T, N)

    def sum_modes(stage: int, group: slice) -> Floats:
        modes, _ = _peel(remainders[group].reshape(-1, n), active[group].reshape(-1), sifts, final=stage == limit - 1)
        return modes.reshape(-1, *signals.shape).sum(axis=0)

    for stage in range(limit):
        mode = _mean(partial(sum_modes, stage), trials, n, team)
        if not mode.any():
            return
        yield mode


def ceemdan(
    signals: Floats,
    team: Team,
    *,
    limit: int,
    sifts: int,
    noise: NoiseModes,
    trials: int,
    epsilon: float,
    form: Literal["pyemd", "improved"],
) -> Iterator[Floats]:
    remainders, n = signals, signals.shape[1]
    active = _oscillating(signals)

    def sum_trials(stage: int, amplitudes: Floats, of_modes: bool, group: slice) -> Floats:
        totals = np.zeros(remainders.shape)
        sifting.sum_trials(
            remainders, active, amplitudes, noise(stage, group), of_modes, totals, *sifting.workspace(n), sifts
        )
        return totals

    for stage in range(limit):
        if stage:
            sifting.retire(remainders, active, True, *sifting.workspace(n), sifts)
        if not active.any():
            return
        # PyEMD averages the trials' modes at the first stage, and their local means at every other.
        of_modes = stage == 0 and form == "pyemd"
        mean = _mean(partial(sum_trials, stage, epsilon * remainders.std(axis=1), of_modes), trials, n, team)
        mode = mean if of_modes else remainders - mean
        mode[~active] = 0.0
        remainders -= mode
        yield mode


class NoiseStream:
    """The `NoiseModes` of `(T, n)` white noise, sifted as they are asked for and then forgotten.

    It consumes `noise` and holds nothing else of that size. Each trial must be asked for its stages in order. A
    noise's residue counts as its last mode, and later ones are zero.
    """

    def __init__(self, noise: Floats, form: Literal["pyemd", "improved"], sifts: int) -> None:
        self._remainders = noise
        self._active = np.ones(len(noise), dtype=np.bool_)
        self._gains = np.zeros((len(noise), 1))
        self._form, self._sifts = form, sifts

    def __call__(self, stage: int, group: slice) -> Floats:
        remainders = self._remainders[group]
        modes, found = _peel(remainders, self._active[group], self._sifts, final=False)
        if not found.all():
            modes[~found] = remainders[~found]
            remainders[~found] = 0.0
        if stage == 0:
            deviations = modes.std(axis=1, keepdims=True)
            np.divide(1.0, deviations, out=self._gains[group], where=deviations > 0)
        if stage == 0 or self._form == "pyemd":
            modes *= self._gains[group]
        return modes


def noise_bank(noise: Floats, form: Literal["pyemd", "improved"], sifts: int, stages: int) -> NoiseModes:
    """The same modes as a `NoiseStream`, sifted now and kept for any number of signals."""
    stream = NoiseStream(noise, form, sifts)
    bank = [stream(stage, slice(None)) for stage in range(stages)]
    return lambda stage, group: bank[stage][group]


def _peel(remainders: Floats, active: Flags, sifts: int, *, final: bool) -> tuple[Floats, Flags]:
    modes, found = np.zeros(remainders.shape), np.zeros(len(remainders), dtype=np.bool_)
    sifting.peel(remainders, active, final, modes, found, *sifting.workspace(remainders.shape[1]), sifts)
    return modes, found


def _oscillating(signals: Floats) -> Flags:
    """The rows with a mode of their own. Adding noise to the others would only decompose the noise."""
    active = np.ones(len(signals), dtype=np.bool_)
    sifting.retire(signals, active, False, *sifting.workspace(signals.shape[1]), 0)
    return active


def _mean(sum_group: Callable[[slice], Floats], trials: int, n: int, team: Team) -> Floats:
    groups = 1 << (trials * n // _GROUP_SAMPLES).bit_length()  # A power of two shares out evenly.
    sums = team.map(sum_group, partition(trials, -(-trials // groups)))
    total = next(sums)
    for part in sums:
        total += part
    total /= trials
    return total
