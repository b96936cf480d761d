"""Minimum trace (MinT) reconciliation with a diagonal covariance.

With the summing matrix A and the variances V and W of the bottom and upper forecasts, the bottom forecasts move by
V A' (A V A' + W)⁻¹ times what the upper ones have over their sums. That system is sparse and has only the upper nodes.
"""

from typing import Any

import numpy as np

from foreloom.core.arrays import Floats

_RIDGE = 1e-12
_MOST_ROUNDS = 12


class MinT:
    """The factorised system of U upper nodes over B bottom series, for H steps that each have their own variances."""

    def __init__(self, summing: Any, upper_variances: Floats, bottom_variances: Floats) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        self._summing, self._variances = summing, bottom_variances
        # Eliminating the smallest nodes first fills in nothing in a tree, and little where groups cross.
        self._order = np.argsort(np.diff(summing.indptr), kind="stable")
        cells, steps = summing[self._order], bottom_variances.shape[1]
        if steps > 1:
            cells = sparse.kron(cells, sparse.eye_array(steps), format="csr")
        weighted = sparse.csr_array((bottom_variances.ravel()[cells.indices], cells.indices, cells.indptr), cells.shape)
        system = weighted @ cells.T
        own = upper_variances[self._order].ravel() + _RIDGE * system.diagonal()
        system += sparse.diags_array(np.where(own > 0, own, 1.0))  # A node whose members are certain moves nothing.
        # The system is symmetric, and its transpose has the layout that the solver wants.
        options = {"SymmetricMode": True}
        self._factors = splu(system.T, permc_spec="NATURAL", diag_pivot_thresh=0.0, options=options)

    def corrections(self, upper: Floats, bottom: Floats) -> Floats:
        """Return what to add to the (B, H, S) bottom values, given the (U, H, S) values of the upper nodes."""
        excess = upper.reshape(len(upper), -1) - self._summing @ bottom.reshape(len(bottom), -1)
        solved = self._factors.solve(excess[self._order].reshape(-1, bottom.shape[2]))
        excess[self._order] = solved.reshape(excess.shape)
        corrections = (self._summing.T @ excess).reshape(bottom.shape)
        corrections *= self._variances[..., None]
        return corrections


def reconciled_means(
    summing: Any, means: tuple[Floats, Floats], variances: tuple[Floats, Floats], low: Floats, high: Floats
) -> Floats:
    """Return the (B, H) bottom means, from the upper and the bottom means and their variances.

    A mean that would pass its bound is held there, and the others take up its share.
    """
    upper, bottom = means
    free = variances[1]
    for _ in range(_MOST_ROUNDS):
        moved = bottom + MinT(summing, variances[0], free).corrections(upper[..., None], bottom[..., None])[..., 0]
        held = moved.clip(low, high)
        if not (beyond := moved != held).any():
            break
        bottom, free = np.where(beyond, held, bottom), np.where(beyond, 0.0, free)
    return held
