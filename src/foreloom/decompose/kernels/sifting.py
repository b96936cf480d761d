"""The sifting kernel that EMD, EEMD and CEEMDAN share, and the loops that run it over rows.

Mirroring, splines and the stop rule follow PyEMD 1.10. Its thresholds are absolute, so signals arrive here divided
by their standard deviation. The loops stay in this file because numba's cache misses edits to callees in others.
Hot loops cast their indices to unsigned, which spares numba's check for negative ones.
"""

import numpy as np

from foreloom.core.arrays import Bools, Floats, Ints
from foreloom.decompose.kernels.jit import kernel, step, summing_step
from foreloom.decompose.kernels.simd import LANES, exceeds, lowest_bit, multiply_add, store_cubic

FEWEST_EXTREMA = 3  # With fewer there are no envelopes, and so no mode.

_WORD = 7 * LANES  # Slopes packed into one int64, leaving room for a carry below the sign bit.
_BLOCK = 32  # Rows of a spline's equations whose minors cannot overflow.
_PADDING = _WORD + 2 * LANES  # Vector loads and stores run this far past a signal's end.

# Rows of the scratch array: the mode being sifted, its two envelopes, and one spline's working values.
_MODE, _ENVELOPES, _KNOT, _HEIGHT, _GAP, _RECIPROCAL, _SLOPE, _BASE, _FACTOR, _ROWS = 0, 1, *range(3, 11)


@step
def _find_turns(h: Floats, n: int, turns: Ints) -> int:
    """Count the extrema of `h[:n]`, and list them in `turns` between the two end samples.

    Maxima and minima alternate. A plateau between opposite slopes counts once, at its middle.
    """
    first = 0
    while first < n - 2 and h[first] == h[first + 1]:
        first += 1
    carry = np.int64(h[first + 1] > h[first])
    count = plateaus = np.int64(0)
    for base in range(first, n - 1, _WORD):
        # Bit k of each word describes the slope that leaves sample base + k.
        up = down = 0
        for lane in range(0, _WORD, LANES):
            up |= exceeds(h, base + lane + 1, base + lane) << lane
            down |= exceeds(h, base + lane, base + lane + 1) << lane
        inside = (1 << min(_WORD, n - 1 - base)) - 1
        flat = ~(up | down) & inside
        plateaus |= flat
        # A flat slope keeps the direction before it: the addition carries a rise through the run that follows it.
        rising = up | (flat & ~(flat + (up << 1 | carry)))
        changes = (rising ^ (rising << 1 | carry)) & inside
        carry = rising >> (_WORD - 1) & 1
        while changes:
            count += 1
            turns[np.uint64(count)] = base + lowest_bit(changes)
            changes &= changes - 1
    if plateaus:
        for k in range(1, count + 1):
            start = end = turns[k]
            while h[start - 1] == h[end]:
                start -= 1
            turns[k] = np.rint(0.5 * (start + end))
    turns[0], turns[count + 1] = 0, n - 1
    return int(count)


@step
def _count_crossings(h: Floats, n: int) -> int:
    """Return the number of sign changes, plus one for each run of exact zeros."""
    count = int(h[0] == 0)
    for i in range(n - 1):
        count += (h[i] * h[i + 1] < 0) | ((h[i + 1] == 0) & (h[i] != 0))
    return count


@step
def _reflection(h: Floats, turns: Ints, count: int, end: int, inward: int) -> tuple[int, int]:
    """Return the axis in which to reflect the extrema past one end, and the rank of the first of the four.

    Ranks count inward from `turns[end]`, the end sample itself, which has rank 0.
    """
    edge, nearest, second = turns[end], turns[end + inward], turns[end + 2 * inward]
    if not (h[edge] > h[second] if h[nearest] > h[second] else h[edge] < h[second]):
        return edge, 0  # The end sample lies beyond the second extremum, so it serves as one.
    reach = 2 * nearest - turns[end + (min(5, count) - 1) * inward]
    if (reach - edge) * inward > 0:
        return edge, 1  # Reflecting in the nearest extremum would leave the end uncovered.
    return nearest, 2


@step
def _place_knots(h: Floats, turns: Ints, count: int, side: int, knot: Floats, height: Floats) -> int:
    """List the knots of one envelope: the turns whose index has the parity `side`, and their reflections."""
    size = 0
    axis, first = _reflection(h, turns, count, 0, 1)
    for k in range(min(first + 3, count), first - 1, -1):
        if k & 1 == side:
            knot[size], height[size] = 2 * axis - turns[k], h[turns[k]]
            size += 1
    for k in range(2 - side, count + 1, 2):
        at = turns[np.uint64(k)]
        knot[np.uint64(size)], height[np.uint64(size)] = at, h[np.uint64(at)]
        size += 1
    axis, first = _reflection(h, turns, count, count + 1, -1)
    for k in range(count + 1 - first, max(count - 3 - first, 0), -1):
        if k & 1 == side:
            knot[size], height[size] = 2 * axis - turns[k], h[turns[k]]
            size += 1
    return size


@step
def _end_equation(scratch: Floats, size: int, outer: int, inner: int) -> tuple[float, float, float]:
    """Return the spline's end condition, which is not-a-knot, or natural for exactly three knots.

    It comes from the outermost two pieces, as the weights of the tangents at the end knot and at its neighbour,
    and their weighted sum.
    """
    gap, slope = scratch[_GAP], scratch[_SLOPE]
    if size == 3:
        return 2.0, 1.0, 3 * slope[outer]
    span = gap[outer] + gap[inner]
    return (
        gap[inner],
        span,
        ((gap[outer] + 2 * span) * gap[inner] * slope[outer] + gap[outer] ** 2 * slope[inner]) / span,
    )


@step
def _fit_spline(scratch: Floats, size: int) -> float:
    """Eliminate the cubic spline's equations from the right, and return its tangent at the first knot.

    The tangent at each later knot k is then `base[k] - factor[k]` times the one before it.
    """
    knot, height, gap, reciprocal = scratch[_KNOT], scratch[_HEIGHT], scratch[_GAP], scratch[_RECIPROCAL]
    slope, base, factor = scratch[_SLOPE], scratch[_BASE], scratch[_FACTOR]
    last = size - 1
    for k in range(last):
        gap[k] = knot[k + 1] - knot[k]
        reciprocal[k] = 1.0 / gap[k]
        slope[k] = (height[k + 1] - height[k]) * reciprocal[k]

    # Each pivot is the ratio of two successive minors. Their recurrence has no division in it, so one row's division
    # overlaps the work on the next rows.
    minor, link, wanted = _end_equation(scratch, size, last - 1, last - 2)
    previous, solved = 1.0, wanted / minor
    base[last], factor[last] = solved, link / minor
    for block in range(last - 1, 0, -_BLOCK):
        for k in range(block, max(block - _BLOCK, 0), -1):
            left, right = np.uint64(k - 1), np.uint64(k)
            before, after = gap[left], gap[right]
            previous, minor = minor, multiply_add(2 * (before + after), minor, -before * link * previous)
            scale = previous / minor
            near, link = before * scale, after
            factor[right] = far = after * scale
            base[right] = solved = multiply_add(-near, solved, 3 * (far * slope[left] + near * slope[right]))
        previous, minor = previous / minor, 1.0
    own, neighbour, wanted = _end_equation(scratch, size, 0, 1)
    return (wanted - neighbour * base[1]) / (own - neighbour * factor[1])


@step
def _draw_spline(scratch: Floats, size: int, tangent: float, n: int, out: Floats) -> None:
    """Evaluate the fitted spline at every sample, in whole vectors: each piece overwrites the last one's excess."""
    knot, height, reciprocal = scratch[_KNOT], scratch[_HEIGHT], scratch[_RECIPROCAL]
    slope, base, factor = scratch[_SLOPE], scratch[_BASE], scratch[_FACTOR]
    at = 0
    for k in range(size - 1):
        opening, tangent = tangent, base[k + 1] - factor[k + 1] * tangent
        bend = slope[k] - opening
        twist = tangent - slope[k] - bend
        cubic = (twist * reciprocal[k] ** 2, (bend - twist) * reciprocal[k], opening, height[k])
        stop = min(int(knot[k + 1]), n)
        if at < stop:
            while at < stop:
                store_cubic(out, at, at - knot[k], cubic)
                at += LANES
            at = stop
    if at < n:  # The last knot is the last sample.
        out[at] = height[size - 1]


@summing_step
def _has_settled(h: Floats, one: Floats, other: Floats, n: int) -> bool:
    """Return whether subtracting the envelopes' mean, which left `h`, changed it little by any of three measures."""
    change = before = after = 0.0
    for i in range(n):
        mean = 0.5 * (one[i] + other[i])
        change += mean * mean
        before += (h[i] + mean) * (h[i] + mean)
        after += h[i] * h[i]
    if after < 1e-10:
        return False
    if change < 0.2 * before:
        return True
    relative = 0.0
    for i in range(n):
        ratio = 0.5 * (one[i] + other[i]) / h[i]
        relative += ratio * ratio
    if relative < 0.2:
        return True
    if change >= 0.002 * np.sqrt(before):  # The range is at most twice this root, so the last measure would fail.
        return False
    low, high = np.inf, -np.inf
    for i in range(n):
        value = h[i] + 0.5 * (one[i] + other[i])
        low, high = min(low, value), max(high, value)
    return change < 0.001 * (high - low)


@step
def _sift(scratch: Floats, turns: Ints, n: int, sifts: int) -> int:
    """Sift `scratch[_MODE, :n]` in place into its fastest mode. Return its number of extrema, or -1 if it has none."""
    h, height = scratch[_MODE], scratch[_HEIGHT]
    one, other = scratch[_ENVELOPES], scratch[_ENVELOPES + 1]
    count = _find_turns(h, n, turns)
    for _ in range(sifts):
        if count < FEWEST_EXTREMA:
            return -1
        wrong_signs = 0
        for side in range(2):
            size = _place_knots(h, turns, count, side, scratch[_KNOT], height)
            sign = 1.0 if (h[turns[1]] > h[turns[2]]) == (side == 1) else -1.0
            for k in range(size):
                wrong_signs += sign * height[k] < 0
            _draw_spline(scratch, size, _fit_spline(scratch, size), n, scratch[_ENVELOPES + side])
        for i in range(n):
            h[i] -= 0.5 * (one[i] + other[i])
        count = _find_turns(h, n, turns)
        if wrong_signs == 0 and abs(count - _count_crossings(h, n)) < 2 and _has_settled(h, one, other, n):
            break
    return count


@step
def _is_negligible(x: Floats, mode: Floats, share: float, least_range: float, least_sum: float) -> bool:
    """Return whether `x - share * mode` falls short in range or in absolute sum."""
    low, high, total = np.inf, -np.inf, 0.0
    for i in range(len(x)):
        value = x[i] - share * mode[i]
        low, high, total = min(low, value), max(high, value), total + abs(value)
        if high - low >= least_range and total >= least_sum:
            return False
    return True


@step
def _load(x: Floats, h: Floats) -> None:
    for i in range(len(x)):
        h[i] = x[i]


def workspace(n: int) -> tuple[Floats, Ints]:
    """Return the working memory that one call of a kernel below needs for rows of `n` samples."""
    return np.zeros((_ROWS, (n + _PADDING) // LANES * LANES)), np.empty(n + 2, dtype=np.int64)


@kernel
def peel(
    remainders: Floats,
    active: Bools,
    final: bool,
    modes: Floats,
    found: Bools,
    scratch: Floats,
    turns: Ints,
    sifts: int,
) -> None:
    """Move the fastest mode of each active row from `remainders` to `modes`, and set `found`.

    A row stops being active when it has no mode to give, or next to nothing is left of it.
    """
    h, n = scratch[_MODE], remainders.shape[1]
    for row in range(len(remainders)):
        if not active[row]:
            continue
        x, mode = remainders[row], modes[row]
        _load(x, h)
        count = _sift(scratch, turns, n, sifts)
        if count < 0 or final or _is_negligible(x, h, 1.0, 0.001, 0.005):
            active[row] = False
            if count < FEWEST_EXTREMA:
                continue
        found[row] = True
        for i in range(n):
            mode[i] = h[i]
            x[i] -= h[i]


@kernel
def retire(remainders: Floats, active: Bools, started: bool, scratch: Floats, turns: Ints, sifts: int) -> None:
    """Clear `active` for rows that do not oscillate, which is CEEMDAN's stop rule.

    Once `started`, clear it too for rows that are negligible, that sift to no mode, or that are one mode exactly.
    """
    h, n = scratch[_MODE], remainders.shape[1]
    for row in range(len(remainders)):
        if not active[row]:
            continue
        x = remainders[row]
        _load(x, h)
        if not started:
            active[row] = _find_turns(h, n, turns) >= FEWEST_EXTREMA
        elif _is_negligible(x, h, 0.0, 0.01, 0.05) or _sift(scratch, turns, n, sifts) < FEWEST_EXTREMA:
            active[row] = False
        else:
            differences = 0
            for i in range(n):
                differences += abs(x[i] - h[i]) > 1e-8
            active[row] = differences > 0


@kernel
def sum_trials(
    remainders: Floats,
    active: Bools,
    amplitudes: Floats,
    noise: Floats,
    of_modes: bool,
    totals: Floats,
    scratch: Floats,
    turns: Ints,
    sifts: int,
) -> None:
    """Sift each active row once with each row of `noise` added, and add the local means to `totals`.

    With `of_modes`, add the modes instead. Either way, a trial that has no mode counts whole.
    """
    h, n = scratch[_MODE], remainders.shape[1]
    for row in range(len(remainders)):
        if not active[row]:
            continue
        x, total, amplitude = remainders[row], totals[row], amplitudes[row]
        for trial in range(len(noise)):
            w = noise[trial]
            for i in range(n):
                h[i] = x[i] + amplitude * w[i]
            if _sift(scratch, turns, n, sifts) < FEWEST_EXTREMA:
                of_trial, of_mode = 1.0, 0.0
            else:
                of_trial, of_mode = (0.0, 1.0) if of_modes else (1.0, -1.0)
            for i in range(n):
                total[i] += of_trial * (x[i] + amplitude * w[i]) + of_mode * h[i]
