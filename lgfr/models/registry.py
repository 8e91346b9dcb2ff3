"""Every model, by name. Listing them imports none."""

from __future__ import annotations

import difflib
import importlib
from typing import TYPE_CHECKING, Literal, NamedTuple

from lgfr.errors import LgfrError

if TYPE_CHECKING:
    from lgfr.models.base import Model


class Entry(NamedTuple):
    name: str
    family: str
    reads: Literal["ids", "profiles", "review"]
    path: str
    summary: str

    def load(self) -> type[Model]:
        module, _, name = self.path.rpartition(".")
        return getattr(importlib.import_module(f"lgfr.models.{self.family}.{module}"), name)


BASELINE, RECOMMENDER = "bias", "lgfr-rec"
MODELS = (
    Entry("lgfr", "fusion", "review", "lgfr.LGFR", "ids, a CNN and RoBERTa, fused"),
    Entry("lgfr-rec", "fusion", "profiles", "lgfr_rec.LGFRRec", "recommends from earlier reviews"),
    Entry("bias", "ratings", "ids", "bias.Bias", "mean + user bias + item bias; the yardstick"),
)


def find(name: str) -> Entry:
    for entry in MODELS:
        if entry.name == name:
            return entry
    close = difflib.get_close_matches(name.lower(), [entry.name for entry in MODELS], n=1)
    remedy = f"Did you mean '{close[0]}'?" if close else "`lgfr models` lists them."
    raise LgfrError(f"There is no model named '{name}'. {remedy}")
