"""The base of models in which the most similar users, or items, vote."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from lgfr.errors import LgfrError
from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.kernels import in_threads
from lgfr.models.base import Clue, Evidence, SingleMachineModel, Weights, pair
from lgfr.models.blocks import similarity
from lgfr.models.factors import fit_means, mean_rating
from lgfr.ragged import Grouped
from lgfr.settings import Settings, about

_VOTERS_AT_ONCE = 1 << 20
_MOST_MEETINGS = 2e11  # some minutes of work


class VoteSettings(Settings):
    neighbours: Annotated[int, about("the most that vote", (10, 20, 40, 80), ge=1, le=10_000)] = 40
    damping: Annotated[
        float, about("weight of a vote for the user's own mean", (0.0, 0.3, 1.0, 3.0, 10.0), ge=0)
    ] = 3.0


class NeighbourModel(SingleMachineModel):
    """The user form is mean_u + sum s (r_vi - mean_v) / sum s; the item form, sum s r_uj / sum s.

    The user's mean, else the item's, else that of all ratings, votes too, so that a lone neighbour
    does not decide. No similarity is stored: a pair's are computed when it is scored.
    """

    packages = ("numba",)
    paper = {"damping": 0.0}
    most_rows: ClassVar[int | None] = 10_000_000

    @property
    def form(self) -> str:
        """Who votes: "user" or "item"."""
        return "user"

    @abstractmethod
    def similarities(self, owners: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """Of each owner to everyone in `by_other` who rated what was asked about, end to end."""

    def fit(self, train: Batch) -> Weights:
        """Keep the ratings, in the order of their ids, which settles ties."""
        other = OTHER[self.form]
        counts = np.bincount(train[other]).astype(float)
        if counts @ counts > _MOST_MEETINGS:
            raise LgfrError(
                f"One {other} has {counts.max():,.0f} ratings, too many to compare all their "
                f"{self.form}s with each other. Choose a factor model, such as svdpp."
            )
        order = np.argsort(train["user"].astype(np.int64) * self.data.items + train["item"])
        kept = {name: train[name][order] for name in ("user", "item", "rating")}
        if "rows" in train:
            rows = train["rows"][order]
            kept |= {"values": rows.data, "bounds": rows.indptr, "columns": rows.indices}
        return kept | fit_means(train, self.data.shape)

    def predict(self, batch: Batch) -> np.ndarray:
        order = np.argsort(batch[self.form], kind="stable")
        work = np.cumsum(self.by_other.counts[batch[OTHER[self.form]][order]] + 64)
        cuts = np.flatnonzero(np.diff(work // _VOTERS_AT_ONCE)) + 1
        ratings = mean_rating(self.weights, batch["user"], batch["item"])

        def vote(rows: np.ndarray) -> None:
            pairs = {party: batch[party][rows] for party in OTHER}
            ratings[rows] += self._moves(pairs, *self._voters(pairs)).sum(axis=1)

        in_threads(vote, np.split(order, cuts))
        return ratings

    def evidence(self, user: int, item: int) -> Evidence:
        voters, weights = self._voters(pair(user, item))
        amounts = self._moves(pair(user, item), voters, weights)[weights > 0]
        voters, weights = voters[weights > 0], weights[weights > 0]
        clues = [
            Clue(amount, f"similarity {weight:.2f}", **{"user": user, "item": item, self.form: who})
            for amount, weight, who in zip(
                amounts, weights, self.by_other.others[voters].tolist(), strict=True
            )
        ]
        return {f"Votes of the most similar {self.form}s": clues}

    def where_they_meet(
        self, kind: int, owners: np.ndarray, asked: np.ndarray, values: np.ndarray | None = None
    ) -> np.ndarray:
        """Similarities from one of `values` per rating, or else from the `rows` that `fit` got."""
        rows = self._rows if values is None else (values, *np.zeros((2, 0), np.int32))
        return similarity.where_they_meet(kind, owners, asked, self.by_owner, self.by_other, *rows)

    @cached_property
    def by_owner(self) -> Grouped:
        return self._grouped(self.form)

    @cached_property
    def by_other(self) -> Grouped:
        return self._grouped(OTHER[self.form])

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each rating less its owner's mean."""
        return self.weights["rating"] - self.weights[f"{self.form}_mean"][self.weights[self.form]]

    @cached_property
    def _rows(self) -> tuple[np.ndarray, ...]:
        indexes = (self.weights[name].astype(np.int32) for name in ("bounds", "columns"))
        return self.weights["values"].astype(np.float32), *indexes

    @cached_property
    def _votes(self) -> np.ndarray:
        votes = self.deviations if self.form == "user" else self.weights["rating"]
        return votes[self.by_other.places]

    def _moves(self, pairs: Batch, voters: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How far each voter moves the rating from the mean."""
        votes = self._votes[voters]
        if self.form == "item":
            votes -= mean_rating(self.weights, pairs["user"], pairs["item"])[:, None]
        totals = weights.sum(axis=1, keepdims=True) + self.settings.damping
        return votes * weights / np.maximum(totals, 1e-30)

    def _voters(self, pairs: Batch) -> tuple[np.ndarray, np.ndarray]:
        owners, asked = (np.array(pairs[p], np.int32) for p in (self.form, OTHER[self.form]))
        similarities, count = self.similarities(owners, asked), self.settings.neighbours
        return similarity.most_similar(similarities, owners, asked, self.by_other, count)

    def _grouped(self, party: str) -> Grouped:
        size = len(self.weights[f"{party}_mean"])
        return Grouped.of(self.weights[party], self.weights[OTHER[party]], size)
