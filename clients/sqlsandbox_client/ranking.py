"""BM25, over words as they stand in prose and in identifiers."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


def words_of(text: str) -> list[str]:
    """`ROOM_KEYS` and `roomKey` both give room and key."""
    return [_singular(word.lower()) for word in _WORD.findall(text)]


def _singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("sses"):
        return word[:-2]
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


class Bm25:
    def __init__(self, documents: Sequence[str]) -> None:
        self._postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        lengths = []
        for position, document in enumerate(documents):
            counts = Counter(words_of(document))
            lengths.append(counts.total())
            for word, count in counts.items():
                self._postings[word].append((position, count))
        mean = sum(lengths) / len(lengths) if any(lengths) else 1
        self._damping = [_SATURATION * (1 - _LENGTH_WEIGHT * (1 - n / mean)) for n in lengths]

    def scores(self, query: str) -> list[float]:
        scores = [0.0] * len(self._damping)
        for word in dict.fromkeys(words_of(query)):
            found = self._postings.get(word, [])
            rarity = math.log(1 + (len(scores) - len(found) + 0.5) / (len(found) + 0.5))
            for position, count in found:
                scores[position] += (
                    rarity * count * (_SATURATION + 1) / (count + self._damping[position])
                )
        return scores


def best_first(scores: Sequence[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda position: -scores[position])
