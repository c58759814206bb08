"""Finds the points that lie in a box, with a k-d tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

Point = Sequence[float]

_LEAF_SIZE = 8


@dataclass(slots=True)
class Tree:
    low: Point
    high: Point
    points: list[tuple[Point, int]]
    """Each with its position. Only a leaf has any."""
    halves: tuple["Tree", ...] = ()

    @classmethod
    def of(cls, points: list[tuple[Point, int]], depth: int = 0) -> "Tree":
        axes = list(zip(*(point for point, _ in points), strict=True))
        low, high = [*map(min, axes)], [*map(max, axes)]
        varied = [axis for axis in range(len(axes)) if low[axis] < high[axis]]
        if len(points) <= _LEAF_SIZE or not varied:
            return cls(low, high, points)
        axis, middle = varied[depth % len(varied)], len(points) // 2
        points = sorted(points, key=lambda each: each[0][axis])
        halves = cls.of(points[:middle], depth + 1), cls.of(points[middle:], depth + 1)
        return cls(low, high, [], halves)

    def within(self, low: Point, high: Point) -> Iterator[int]:
        """The positions of all that are in the box, and of a few near it."""
        pending = [self]
        while pending:
            tree = pending.pop()
            if all(map(_overlap, tree.low, tree.high, low, high)):
                pending += tree.halves
                yield from (position for _, position in tree.points)


def _overlap(low: float, high: float, other_low: float, other_high: float) -> bool:
    return low <= other_high and other_low <= high
