"""Many token sequences as one, with no padding, and every shared beginning stored once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class PrefixTree:
    """`paths[n]` says where the tokens of sequence n are in `ids`; the first `shared[n]` belong to earlier ones.

    Only neighbours are compared, so sorted sequences share the most.
    """

    def __init__(self, sequences: Sequence[list[int]]) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []
        self.shared: list[int] = []
        previous: list[int] = []
        path: list[int] = []
        for sequence in sequences:
            shared = shared_length(previous, sequence)
            path = path[:shared] + list(range(len(self.ids), len(self.ids) + len(sequence) - shared))
            self.ids += sequence[shared:]
            self.positions += range(shared, len(sequence))
            self.paths.append(path)
            self.shared.append(shared)
            previous = sequence


def packs(sequences: Sequence[list[int]], budget: int) -> Iterator[list[int]]:
    """The sequences' indices in sorted groups, each of which makes a tree of about `budget` tokens at most.

    A sequence that mostly repeats its neighbour may take a tree to twice the budget, or twice its own length.
    """
    pack: list[int] = []
    size = 0
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        length = len(sequences[index])
        shared = shared_length(sequences[pack[-1]], sequences[index]) if pack else 0
        room = 2 * max(budget, length) if 2 * shared > max(length, budget) else budget
        if pack and size + length - shared > room:
            yield pack
            pack, size, shared = [], 0, 0
        pack.append(index)
        size += length - shared
    if pack:
        yield pack
