"""Every model, by name. Listing them imports none."""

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
    after: bool = False  # built from a description of its paper, so no reproduction

    def load(self) -> type[Model]:
        module, _, name = self.path.rpartition(".")
        return getattr(importlib.import_module(f"lgfr.models.{self.family}.{module}"), name)


READS = ("ids", "profiles", "review")
BASELINE, RECOMMENDER, ENSEMBLE = "bias", "lgfr-rec", "ensemble"
MODELS = (
    Entry("lgfr", "fusion", "review", "lgfr.LGFR", "ids, a CNN and RoBERTa, fused"),
    Entry("lgfr-plus", "fusion", "review", "lgfr.LGFRPlus", "LGFR improved, with an interval"),
    Entry("lgfr-rec", "fusion", "profiles", "lgfr_rec.LGFRRec", "recommends from earlier reviews"),
    Entry("ensemble", "fusion", "ids", "ensemble.Ensemble", "a blend; reads what its members read"),
    Entry("bias", "ratings", "ids", "bias.Bias", "mean + user bias + item bias; the yardstick"),
    Entry("user-knn", "ratings", "ids", "knn.UserKNN", "similar users vote"),
    Entry("item-knn", "ratings", "ids", "knn.ItemKNN", "similar items vote"),
    Entry("pmf", "ratings", "ids", "pmf.PMF", "probabilistic matrix factorisation"),
    Entry("nmf", "ratings", "ids", "nmf.NMF", "non-negative factors"),
    Entry("bmf", "ratings", "ids", "bmf.BMF", "factors and biases"),
    Entry("svdpp", "ratings", "ids", "svdpp.SVDpp", "factors, biases and which items were rated"),
    Entry("neumf", "ratings", "ids", "neumf.NeuMF", "factors beside an MLP"),
    Entry("text-knn", "words", "ids", "text_knn.TextKNN", "users who write alike vote", True),
    Entry("convmf", "words", "ids", "convmf.ConvMF", "item factors tied to a CNN"),
    Entry("deepconn", "words", "profiles", "deepconn.DeepCoNN", "a CNN for each side"),
    Entry("narre", "words", "profiles", "narre.NARRE", "attention to useful reviews"),
    Entry("carl", "words", "profiles", "carl.CARL", "each side's words read for the other"),
    Entry("hrdr", "words", "profiles", "hrdr.HRDR", "ratings steer attention to reviews"),
    Entry("aenar", "words", "profiles", "aenar.AENAR", "CNNs, and attention to aspects", True),
    Entry("ucam", "words", "review", "ucam.UCAM", "NeuMF with the review as context", True),
    Entry("rarv2", "words", "review", "rarv2.RARV2", "ids, BERT and RoBERTa in an MLP", True),
    Entry("ctr", "topics", "ids", "ctr.CTR", "item factors tied to LDA topics"),
    Entry("hft", "topics", "ids", "hft.HFT", "item factors that are topics"),
    Entry("rblt", "topics", "profiles", "rblt.RBLT", "topics boosted by stars", True),
    Entry("topicmf", "topics", "ids", "topicmf.TopicMF", "factors that rebuild each review"),
    Entry("alfm", "topics", "profiles", "alfm.ALFM", "factors weighted by aspects' topics"),
    Entry("anr", "topics", "profiles", "anr.ANR", "aspects by attention and co-attention"),
    Entry("poirier", "sentiment", "ids", "poirier.Poirier", "item-kNN on stars from text", True),
    Entry("efm", "sentiment", "ids", "efm.EFM", "factors that explain aspects"),
    Entry("jmars", "sentiment", "ids", "jmars.JMARS", "aspects, ratings and sentiment jointly"),
    Entry("upcf", "sentiment", "profiles", "upcf.UPCF", "users with the same needs vote", True),
    Entry("multi-u2u", "sentiment", "ids", "multi_u2u.MultiU2U", "users who agree vote", True),
    Entry("sbfm", "sentiment", "ids", "sbfm.SBFM", "PMF on stars and sentiment", True),
    Entry("aodr", "sentiment", "ids", "aodr.AODR", "factors and tensors of opinions", True),
)


def find(name: str) -> Entry:
    for entry in MODELS:
        if entry.name == name:
            return entry
    close = difflib.get_close_matches(name.lower(), [entry.name for entry in MODELS], n=1)
    remedy = f"Did you mean '{close[0]}'?" if close else "`lgfr models` lists them."
    raise LgfrError(f"There is no model named '{name}'. {remedy}")
