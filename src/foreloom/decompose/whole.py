"""Decompositions of a whole series. They are for looking at: every value depends on later samples.

Each takes a one-dimensional array-like and returns float64 of shape `(modes + 1, len(x))`: the modes, fastest first,
then the residue. The rows sum to `x`.
"""

from typing import Literal

from numpy.typing import ArrayLike

from foreloom.core.arrays import Floats
from foreloom.decompose.checks import MOST_MODES, as_floats, whole_number
from foreloom.decompose.methods import CEEMDAN, EEMD, EMD, VMD, Method, NoiseAssisted

_TRIALS = 100


def emd(x: ArrayLike, max_modes: int | None = None) -> Floats:
    """Return the empirical mode decomposition, which sifts out modes until none is left or `max_modes` are found."""
    return EMD(modes=_limit(max_modes)).whole(x)


def eemd(
    x: ArrayLike,
    trials: int = _TRIALS,
    noise_width: float = 0.05,
    max_modes: int | None = None,
    seed: int = 0,
    noise: ArrayLike | None = None,
    workers: int | None = None,
) -> Floats:
    """Return the ensemble EMD, in which each mode is the mean over `trials` noisy copies of `x`.

    The noise's standard deviation is `noise_width` times the range of `x`. `noise`, unit white noise of shape
    `(trials, len(x))`, replaces the draw from `seed`. `workers` threads, by default one to a core, share the trials;
    their number never changes the result.
    """
    method = EEMD(modes=_limit(max_modes), trials=_trials(trials, noise), noise_width=noise_width)
    return method.whole(x, seed, workers, noise)


def ceemdan(
    x: ArrayLike,
    trials: int = _TRIALS,
    epsilon: float = 0.005,
    max_modes: int | None = None,
    seed: int = 0,
    noise: ArrayLike | None = None,
    workers: int | None = None,
    form: Literal["pyemd", "improved"] = "pyemd",
) -> Floats:
    """Return the complete ensemble EMD with adaptive noise, in PyEMD's form or the improved form of Colominas.

    `epsilon` scales the noise to the standard deviation of what remains at each stage. `noise`, unit white noise of
    shape `(trials, len(x))`, replaces the draw from `seed`. `workers` threads, by default one to a core, share the
    trials; their number never changes the result.
    """
    method = CEEMDAN(modes=_limit(max_modes), trials=_trials(trials, noise), epsilon=epsilon, form=form)
    return method.whole(x, seed, workers, noise)


def vmd(
    x: ArrayLike, modes: int | None = None, alpha: float = 2000.0, tau: float = 0.0, tolerance: float = 1e-7
) -> Floats:
    """Return the variational mode decomposition into `modes` narrow bands, by default `log2(len(x)) - 2` of them.

    A larger `alpha` narrows the bands. The residue holds the mean of `x` and whatever the bands leave out, which
    a `tau` above zero drives towards nothing.
    """
    return VMD(modes=modes, alpha=alpha, tau=tau, tolerance=tolerance).whole(x)


def with_whole_defaults(method: Method) -> Method:
    """Return `method` with the defaults of the functions above, in place of the causal form's cheaper ones."""
    defaults = {} if isinstance(method, VMD) else {"modes": MOST_MODES}
    defaults |= {"trials": _TRIALS} if isinstance(method, NoiseAssisted) else {}
    return method.replace(**{name: value for name, value in defaults.items() if name not in method.model_fields_set})


def _limit(max_modes: int | None) -> int:
    return MOST_MODES if max_modes is None else whole_number("max_modes", max_modes, 1, MOST_MODES)


def _trials(trials: int, noise: ArrayLike | None) -> int:
    """Return the number of trials, which given noise sets unless the caller asked for another."""
    if noise is None or trials != _TRIALS:
        return trials
    shape = as_floats(noise, "noise").shape
    return shape[0] if len(shape) == 2 and shape[0] else trials
