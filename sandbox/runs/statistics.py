"""The formulas behind a summary."""

import math

_Z_95 = 1.959963984540054


def wilson(share: float, size: int) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    spread = _Z_95**2 / size
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def pass_at(k: int, attempts: int, passed: int) -> float:
    """The chance that k of a task's answers, drawn without replacement, include a pass."""
    return 1 - math.comb(attempts - passed, k) / math.comb(attempts, k)


def sign_test(up: int, down: int) -> float:
    """How likely a split this uneven is if each flip were a coin toss: McNemar's exact test."""
    flips = up + down
    whole = math.lgamma(flips + 1) - flips * math.log(2)
    tail = sum(
        math.exp(whole - math.lgamma(k + 1) - math.lgamma(flips - k + 1))
        for k in range(min(up, down) + 1)
    )
    return min(1.0, 2 * tail)


def paired_interval(total: float, squares: float, size: int) -> tuple[float, float]:
    """The 95% interval of a mean change, from the sum of the changes and of their squares.

    It is Agresti and Min's: half a task is added to each of the four ways a pair can fall.
    """
    size += 2
    half = _Z_95 * math.sqrt(max(0.0, squares + 1 - total**2 / size)) / size
    return max(-1.0, total / size - half), min(1.0, total / size + half)
