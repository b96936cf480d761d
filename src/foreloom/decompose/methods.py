"""The four methods as frozen settings. numba and the kernels are imported only when one is first run."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from foreloom.core.arrays import Floats
from foreloom.core.errors import SettingError
from foreloom.core.settings import Settings
from foreloom.decompose import checks
from foreloom.decompose.splitter import Splitter
from foreloom.decompose.threads import Team
from foreloom.decompose.units import Extractor, components


class Method(Settings):
    """A method splits a signal into modes, fastest first, and a residue."""

    name: ClassVar[str]

    modes: int | None = Field(
        default=None, ge=1, le=checks.MOST_MODES, description="Modes before the residue; by default log2(window) - 2."
    )

    @classmethod
    def _title(cls) -> str:
        return f"{cls.name} setting"

    def channels(self, window: int) -> int:
        """Return the number of modes in a window of this length, plus one for the residue."""
        return (self.modes or max(1, int(window).bit_length() - 3)) + 1

    def prepare(self, window: int, seed: int = 0) -> Splitter:
        """Do the work that all windows of one length share, and return the function that decomposes them."""
        window = checks.window_length(window)
        channels = self.channels(window)
        noise = self._noise(window, seed, None)
        return Splitter(window, channels, max(len(noise), 1), self._extractor(channels - 1, noise, reused=True))

    def whole(self, x: ArrayLike, seed: int = 0, workers: int | None = None, noise: ArrayLike | None = None) -> Floats:
        """Decompose all of `x` at once, into at most `channels(len(x))` rows. Each value depends on later ones."""
        signal = checks.as_signal(x)
        limit = self.channels(len(signal)) - 1
        with Team(workers) as team:
            extract = self._extractor(limit, self._noise(len(signal), seed, noise), reused=False)
            parts = list(components(signal[None], extract, team))
        # Freeing the noise first, and each part once copied, keeps a long series from being held twice.
        del extract
        result = np.empty((len(parts), len(signal)))
        for row in result[::-1]:
            row[:] = parts.pop()[0]
        return result

    def _noise(self, length: int, seed: int, given: ArrayLike | None) -> Floats:
        """Return a `(trials, length)` array of unit white noise that the method may overwrite."""
        checks.whole_number("seed", seed, 0, checks.MOST_SEED)
        if given is not None:
            raise SettingError(
                "unused-noise", "{method} adds no noise. Leave `noise` out, or use eemd or ceemdan.", method=self.name
            )
        return np.empty((0, length))

    @abstractmethod
    def _extractor(self, limit: int, noise: Floats, *, reused: bool) -> Extractor:
        """Return the function that extracts up to `limit` modes. Unless `reused`, it is called only once."""


class Empirical(Method):
    """An empirical method finds each mode by sifting."""

    sifts: int = Field(default=checks.MOST_SIFTS, ge=1, le=checks.MOST_SIFTS, description="At most, for one mode.")


class EMD(Empirical):
    """Empirical mode decomposition sifts out one mode after another."""

    name: ClassVar[str] = "emd"

    def _extractor(self, limit: int, noise: Floats, *, reused: bool) -> Extractor:
        from foreloom.decompose.empirical import Sifter

        return Sifter(limit, self.sifts).emd


class NoiseAssisted(Empirical):
    """An ensemble method averages over trials, each with its own white noise."""

    trials: int = Field(default=20, ge=1, le=checks.MOST_TRIALS, description="Noise realisations to average over.")

    def _noise(self, length: int, seed: int, given: ArrayLike | None) -> Floats:
        seed = checks.whole_number("seed", seed, 0, checks.MOST_SEED)
        checks.require_room("Use fewer trials, or a shorter signal.", trials=self.trials, samples=length)
        if given is not None:
            return checks.as_noise(given, self.trials, length).copy()
        return self._draw(length, seed)

    def prepare(self, window: int, seed: int = 0) -> Splitter:
        window = checks.window_length(window)
        fix = "Use fewer trials or modes, or a shorter window."
        checks.require_room(fix, trials=self.trials, modes=self.channels(window) - 1, samples=window)
        return super().prepare(window, seed)

    def _draw(self, length: int, seed: int) -> Floats:
        # NumPy never changes this generator's stream, so a saved seed keeps its meaning. It is also PyEMD's.
        generator = np.random.RandomState(seed if seed < 2**32 else divmod(seed, 2**32))
        return generator.standard_normal((self.trials, length))


class EEMD(NoiseAssisted):
    """Ensemble EMD takes the mean of the modes of noisy copies of the signal."""

    name: ClassVar[str] = "eemd"

    noise_width: float = Field(default=0.05, ge=0, le=10, description="The noise's deviation over the signal's range.")

    def _draw(self, length: int, seed: int) -> Floats:
        """Return unit noise that sums to zero over the trials. Any mean that it had would end up in the residue."""
        noise = super()._draw(length, seed)
        if self.trials > 1:
            noise -= noise.mean(axis=0)
            noise *= np.sqrt(self.trials / (self.trials - 1))
        return noise

    def _extractor(self, limit: int, noise: Floats, *, reused: bool) -> Extractor:
        from foreloom.decompose.empirical import Sifter

        return partial(Sifter(limit, self.sifts).eemd, noise=noise, noise_width=self.noise_width, keep_noise=reused)


class CEEMDAN(NoiseAssisted):
    """Complete ensemble EMD with adaptive noise adds fresh noise to what remains at each stage."""

    name: ClassVar[str] = "ceemdan"

    epsilon: float = Field(default=0.005, ge=0, le=10, description="The noise's deviation over the remainder's.")
    form: Literal["pyemd", "improved"] = Field(default="pyemd", description="PyEMD's form, or Colominas's.")

    def _extractor(self, limit: int, noise: Floats, *, reused: bool) -> Extractor:
        from foreloom.decompose.empirical import NoiseStream, Sifter

        sifter = Sifter(limit, self.sifts)
        stream = NoiseStream(noise, self.form, sifter)
        modes = stream.stored(limit) if reused else stream
        return partial(sifter.ceemdan, noise=modes, trials=self.trials, epsilon=self.epsilon, form=self.form)


class VMD(Method):
    """Variational mode decomposition finds modes that each keep to a narrow band of frequencies."""

    name: ClassVar[str] = "vmd"

    alpha: float = Field(default=2000.0, gt=0, le=1e12, description="The penalty on bandwidth: larger is narrower.")
    tau: float = Field(default=0.0, ge=0, le=2, description="The step that makes the modes explain all the signal.")
    tolerance: float = Field(default=1e-7, ge=0, le=1, description="The change in one sweep that ends the iteration.")

    def _extractor(self, limit: int, noise: Floats, *, reused: bool) -> Extractor:
        checks.require_room("Use fewer modes, or a shorter signal.", modes=limit, samples=noise.shape[1])
        from foreloom.decompose.variational import vmd

        return partial(vmd, limit=limit, alpha=self.alpha, tau=self.tau, tolerance=self.tolerance)


METHODS: dict[str, type[Method]] = {method.name: method for method in (EMD, EEMD, CEEMDAN, VMD)}
