"""Ranking metrics over all items. Sums add up across blocks of users and across tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lgfr.features.index import UNKNOWN
from lgfr.top_n import top_n

FALSE_POSITIVE_RATES = (0.0, 0.001, 0.003, 0.01, 0.03, 0.05, *(n / 10 for n in range(1, 11)))


class Rules(NamedTuple):
    top: int
    relevant_rating: float
    neutral_rating: float
    half_life: float
    catalogue: int  # all items, those without a training review included
    categories: np.ndarray | None = None  # a number per item


class User(NamedTuple):
    """A user's test reviews, and the items of their training reviews."""

    items: np.ndarray
    ratings: np.ndarray
    earlier_items: np.ndarray


@dataclass
class Tally:
    sums: Counter[str] = field(default_factory=Counter)
    roc: np.ndarray = field(default_factory=lambda: np.zeros(len(FALSE_POSITIVE_RATES)))
    recommended: set[int] = field(default_factory=set)

    def add(self, other: Tally) -> Tally:
        self.sums.update(other.sums)
        self.roc += other.roc
        self.recommended |= other.recommended
        return self

    def count(self, scores: np.ndarray, users: Sequence[User], rules: Rules) -> None:
        """`scores` has a row per user, and minus infinity for whatever is no candidate.

        An item without a training review is item 0. It is never recommended, and ranks last.
        """
        rows, items, _ = top_n(scores, rules.top)
        lists = np.split(items, np.searchsorted(rows, np.arange(1, len(users))))
        for row, listed, user in zip(scores, lists, users, strict=True):
            relevant = user.ratings >= rules.relevant_rating
            if not relevant.any():
                self.sums.update(users_left_out=1)
                continue
            self.sums.update(users=1)
            self.sums.update(_list_metrics(listed, user.items[relevant], rules.top))
            self._count_order(row, user, relevant, rules)
            self.recommended.update(listed.tolist())
            if rules.categories is not None:
                familiar = set(rules.categories[user.earlier_items])
                self.sums.update(novelty=sum(c not in familiar for c in rules.categories[listed]))

    def metrics(self, rules: Rules) -> dict[str, Any]:
        """A metric that nothing defines is None."""
        sums = self.sums

        def share(part: float, whole: float) -> float | None:
            return float(part / whole) if whole else None

        means = ("ndcg", "precision", "recall", "hit_rate", "half_life")
        return {name: share(sums[name], sums["users"]) for name in means} | {
            "half_life_share": share(sums["half_life"], sums["best_half_life"]),
            "auc": share(sums["auc"], sums["auc_users"]),
            "roc": [
                [rate, share(found, sums["auc_users"])]
                for rate, found in zip(FALSE_POSITIVE_RATES, self.roc, strict=True)
            ],
            "novelty": None if rules.categories is None else share(sums["novelty"], sums["users"]),
            "coverage": len(self.recommended) / rules.catalogue,
            "users": sums["users"],
            "users_left_out": sums["users_left_out"],
        }

    def _count_order(self, row: np.ndarray, user: User, relevant: np.ndarray, rules: Rules) -> None:
        """The metrics that depend on where test items stand in the whole ranking."""
        own, is_new = row[user.items], user.items == UNKNOWN
        above, earlier_ties, ties = np.array([place_of(row, item) for item in user.items]).T
        ties[is_new] = rules.catalogue - (len(row) - 1)

        gains = np.maximum(user.ratings - rules.neutral_rating, 0)
        decay = 0.5 ** (1 / (rules.half_life - 1))
        self.sums.update(
            half_life=(gains * ~is_new) @ decay ** (above + earlier_ties),
            best_half_life=np.sort(gains)[::-1] @ decay ** np.arange(len(gains)),
        )
        if irrelevant := rules.catalogue - len(user.earlier_items) - relevant.sum():
            own = own[relevant]
            above = above[relevant] - (own > own[:, None]).sum(axis=1)
            ties = ties[relevant] - (own == own[:, None]).sum(axis=1)
            rates = (above + ties / 2) / irrelevant
            self.sums.update(auc=1 - rates.mean(), auc_users=1)
            self.roc += (rates[:, None] <= FALSE_POSITIVE_RATES).mean(axis=0)


def place_of(row: np.ndarray, item: int) -> tuple[int, ...]:
    """How many items score higher, tie and come first, and tie at all, `item` included."""
    tied = row == row[item]
    return tuple(int(np.count_nonzero(mask)) for mask in (row > row[item], tied[:item], tied))


def _list_metrics(listed: np.ndarray, relevant: np.ndarray, top: int) -> dict[str, float]:
    hits = (listed[:, None] == relevant).any(axis=1)
    discounts = 1 / np.log2(np.arange(2, top + 2))
    return {
        "precision": hits.sum() / max(len(listed), 1),
        "recall": hits.sum() / len(relevant),
        "ndcg": hits @ discounts[: len(hits)] / discounts[: len(relevant)].sum(),
        "hit_rate": float(hits.any()),
    }
