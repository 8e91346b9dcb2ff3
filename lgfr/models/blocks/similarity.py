"""How alike two users, or two items, are where they meet; and who gets to vote."""

import numpy as np

from lgfr.kernels import kernel
from lgfr.ragged import Grouped

COSINE, JACCARD, WORDS, OPINIONS = range(4)


@kernel
def where_they_meet(
    kind: int,
    owners: np.ndarray,
    asked: np.ndarray,
    by_owner: Grouped,
    by_other: Grouped,
    values: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """Each owner's similarity to everyone who rated the thing asked about, end to end.

    Two owners meet at each thing that both rated. `values` has one number per rating or, for
    WORDS and OPINIONS, a sparse row with these `bounds` and `columns`. Equal owners stand together.
    """
    total = 0
    for thing in asked:
        total += by_other.bounds[thing + 1] - by_other.bounds[thing]
    similarities, written = np.empty(total, np.float32), 0
    sums = np.zeros((len(by_owner.bounds), 4), np.float32)
    met, count = np.empty(len(sums), np.int32), 0
    own = np.full(columns.max() + 1 if len(columns) else 0, np.nan, np.float32)
    for query, owner in enumerate(owners):
        if query == 0 or owner != owners[query - 1]:
            for n in range(count):
                sums[met[n]] = 0
            count = 0
            for mine in range(by_owner.bounds[owner], by_owner.bounds[owner + 1]):
                thing, place = by_owner.others[mine], by_owner.places[mine]
                first, end = (bounds[place], bounds[place + 1]) if kind >= WORDS else (0, 0)
                for n in range(first, end):
                    own[columns[n]] = values[n]
                for theirs in range(by_other.bounds[thing], by_other.bounds[thing + 1]):
                    other, row = by_other.others[theirs], by_other.places[theirs]
                    if kind >= WORDS:
                        likeness = _compare(
                            kind, own, values, columns, bounds[row], bounds[row + 1]
                        )
                        if np.isnan(likeness):
                            continue
                        sums[other, 0] += likeness
                    else:
                        sums[other, 0] += values[place] * values[row]
                        sums[other, 1] += values[place] ** 2
                        sums[other, 2] += values[row] ** 2
                    met[count] = other
                    count += sums[other, 3] == 0
                    sums[other, 3] += 1
                for n in range(first, end):
                    own[columns[n]] = np.nan
        for theirs in range(by_other.bounds[asked[query]], by_other.bounds[asked[query] + 1]):
            other, similarity = by_other.others[theirs], np.float32(0)
            meetings = sums[other, 3]
            if kind == COSINE:
                similarity = sums[other, 0] / np.sqrt(sums[other, 1] * sums[other, 2] + 1e-12)
            elif kind == JACCARD:
                both = by_owner.bounds[owner + 1] - by_owner.bounds[owner]
                both += by_owner.bounds[other + 1] - by_owner.bounds[other]
                similarity = meetings / (both - meetings)
            elif meetings:
                mean = sums[other, 0] / meetings
                similarity = mean if kind == WORDS else 1 / (1 + mean)
            similarities[written] = similarity
            written += 1
    return similarities


@kernel
def _compare(
    kind: int, own: np.ndarray, values: np.ndarray, columns: np.ndarray, first: int, end: int
) -> np.float32:
    """Two reviews' dot product; or the root mean square of their differences, NaN without any."""
    total, shared = np.float32(0), 0
    for n in range(first, end):
        mine = own[columns[n]]
        if not np.isnan(mine):
            total += mine * values[n] if kind == WORDS else (mine - values[n]) ** 2
            shared += 1
    return total if kind == WORDS else np.float32(np.sqrt(total / shared))


@kernel
def most_similar(
    similarities: np.ndarray, owners: np.ndarray, asked: np.ndarray, by_other: Grouped, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the places in `by_other` of its `count` most similar voters, and how similar.

    Only a similarity above 0 counts, and the earlier voter wins a tie. Unused slots are 0.
    """
    voters = np.zeros((len(asked), count), np.int64)
    weights, read = np.zeros((len(asked), count), np.float32), 0
    for query, thing in enumerate(asked):
        filled = 0
        for theirs in range(by_other.bounds[thing], by_other.bounds[thing + 1]):
            similarity = similarities[read]
            read += 1
            if similarity > weights[query, -1] and by_other.others[theirs] != owners[query]:
                slot, filled = min(filled, count - 1), filled + 1
                while slot and weights[query, slot - 1] < similarity:
                    weights[query, slot] = weights[query, slot - 1]
                    voters[query, slot] = voters[query, slot - 1]
                    slot -= 1
                weights[query, slot], voters[query, slot] = similarity, theirs
    return voters, weights
