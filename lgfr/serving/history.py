"""Which user reviewed which item: what a recommendation leaves out, and what is popular."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from scipy import sparse
from upath import UPath

from lgfr.features.base import Batch, load_arrays, save_arrays
from lgfr.features.index import UNKNOWN
from lgfr.models.base import Shape
from lgfr.models.blueprint import Blueprint
from lgfr.training.examples import Examples
from lgfr.workspace import SPLITS

UnseenIn = Literal["all", "train"]


@dataclass
class History:
    """Users by items. Of held-out reviews it knows only that they exist."""

    trained: sparse.csr_array
    held_out: sparse.csr_array

    @classmethod
    def of(cls, trained: list[Batch], held_out: list[Batch], shape: Shape) -> History:
        return cls(_pairs(trained, shape), _pairs(held_out, shape))

    @classmethod
    def of_examples(cls, blueprint: Blueprint, examples: Examples) -> History:
        train, *held_out = (list(examples.batches(split, blueprint.ids)) for split in SPLITS)
        return cls.of(train, list(chain(*held_out)), blueprint.training_data().shape)

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each item's number of training reviews."""
        return np.bincount(self.trained.indices, minlength=self.trained.shape[1]).astype(np.float32)

    def seen(self, users: np.ndarray, unseen_in: UnseenIn) -> tuple[np.ndarray, np.ndarray]:
        """(place in `users`, item) of each review by them."""
        reviewed = self.trained[users]
        return (reviewed + self.held_out[users] if unseen_in == "all" else reviewed).nonzero()

    def with_reviews(self, reviews: Batch, shape: Shape) -> History:
        trained, held_out = self.trained.copy(), self.held_out.copy()
        trained.resize(shape)
        held_out.resize(shape)
        return History(trained + _pairs([reviews], shape), held_out)

    def save(self, folder: UPath) -> None:
        pairs = {"trained": self.trained.nonzero(), "held_out": self.held_out.nonzero()}
        save_arrays(folder / "history.npz", pairs | {"shape": self.trained.shape})

    @classmethod
    def load(cls, folder: UPath) -> History:
        saved = load_arrays(folder / "history.npz")
        trained, held_out = (
            [{"user": saved[name][0], "item": saved[name][1]}] for name in ("trained", "held_out")
        )
        return cls.of(trained, held_out, tuple(saved["shape"]))


def _pairs(batches: list[Batch], shape: Shape) -> sparse.csr_array:
    users, items = (
        np.concatenate([np.zeros(0, np.int32), *(batch[name] for batch in batches)])
        for name in ("user", "item")
    )
    known = (users != UNKNOWN) & (items != UNKNOWN)
    return sparse.csr_array((np.ones(known.sum(), bool), (users[known], items[known])), shape)
