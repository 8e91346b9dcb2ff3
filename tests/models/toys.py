"""Models on a few literal reviews, with their features made without Spark."""

import tempfile
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
from upath import UPath

from lgfr.features.base import save_arrays
from lgfr.features.index import Index
from lgfr.features.lda import Bags, fit_lda, infer
from lgfr.features.opinions import TaggedWords
from lgfr.features.profiles import Reviews
from lgfr.features.tagging import Lexicon
from lgfr.features.topics import Topics
from lgfr.features.vocabulary import Sentences, Words
from lgfr.features.words import content_words
from lgfr.models import registry
from lgfr.models.base import SingleMachineModel, TrainingData
from lgfr.models.blocks.algebra import scale_rows, sum_by
from lgfr.models.blocks.bags import word_counts

_FOLDER = tempfile.TemporaryDirectory()


def pairs(*ids):
    users, items = np.array(ids, np.int32).T
    return {"user": users, "item": items}


class Toy:
    """`rows` are (user, item, rating[, text]), and `mentions` (user, item, aspect, polarity).

    Ids count from 1, and there is one more of each, which has no review.
    """

    def __init__(self, rows, mentions=((1, 1, "x", 1),), **features):
        folder = UPath(tempfile.mkdtemp(dir=_FOLDER.name))
        texts = [row[3] if len(row) > 3 else "plain" for row in rows]
        names = sorted(set(content_words(pa.array(texts)).flatten().to_pylist()))
        Index(names).save(folder / "words.json")
        vectors = np.random.default_rng(0).normal(size=(len(names), 8)).astype("float32")
        save_arrays(folder / "vectors.npz", {"vectors": np.pad(vectors, ((1, 0), (0, 0)))})
        words, lexicon = Words("", "", None, 99, 999, name="words"), Lexicon(None, name="lexicon")
        self.columns = [words, Sentences(words, name="sentences")]
        self.columns = [feature.moved_to(folder) for feature in self.columns]
        self.tagged = TaggedWords(words, lexicon, name="tagged").moved_to(folder)
        self.train = self.batch([(*row[:2], text) for row, text in zip(rows, texts, strict=True)])
        self.train["rating"] = np.array([row[2] for row in rows], np.float32)
        self.sizes = {party: self.train[party].max() + 2 for party in ("user", "item")}
        user, item, aspect, polarity = map(np.array, zip(*mentions, strict=True))
        terms, aspect = np.unique(aspect, return_inverse=True)
        opinions = {
            "user": user,
            "item": item,
            "aspect": aspect,
            "polarity": polarity,
            "terms": terms,
        }
        self.features = {party: _ids(size) for party, size in self.sizes.items()} | features
        self.features |= {feature.name: feature for feature in (*self.columns, lexicon)} | {
            "opinions": SimpleNamespace(load=lambda: opinions, per_row=False),
            "profiles": SimpleNamespace(reviews=lambda *s: Reviews(self.train, *s), per_row=False),
        }

    def batch(self, rows):
        """`rows` are (user, item, text)."""
        texts = pa.RecordBatch.from_pydict({"text": [row[2] for row in rows]})
        columns = {f.name: f.arrays(f.column(texts).to_numpy(False)) for f in self.columns}
        return pairs(*(row[:2] for row in rows)) | columns

    def model(self, name, **values):
        """Fitted; or for a network, with random weights."""
        model = self.unfitted(name, **values)
        if not isinstance(model, SingleMachineModel):
            return randomised(model)
        model.set_weights(model.fit(dict(self.train)))
        return model

    def unfitted(self, name, **values):
        kind, features = registry.find(name).load(), self.features | {"tagged": self.tagged}
        if hasattr(kind, "boosted"):
            features["topics"] = self._topics(values["topics"], kind.boosted)
        if not issubclass(kind, SingleMachineModel):
            del features["tagged"], features["sentences"]
        if name == "neumf":
            del features["words"]
        return kind(values, TrainingData(features, float(self.train["rating"].mean()), (1, 5)))

    def _topics(self, count, boosted):
        words = self.columns[0]
        weights = Topics(words, count, boosted, name="topics").weights
        counts = word_counts(self.train["words"], len(words.index))
        counts = scale_rows(counts, weights(self.train["rating"], (1, 5)))
        bags = {p: Bags(sum_by(self.train[p], counts, size)) for p, size in self.sizes.items()}
        topics = fit_lda(bags["item"], count)
        arrays = {"topics": topics} | {party: infer(bags[party], topics) for party in bags}
        return SimpleNamespace(load=lambda: arrays, weights=weights)


def randomised(network):
    """Weights that start at zero would hide what lies behind them."""
    random = np.random.default_rng(0)
    for variable in network.trainable:
        values = random.normal(0, 0.3, variable.shape).astype("float32")
        values[0] *= not variable.name.endswith("id_table:0")
        variable.assign(values)
    return network


def _ids(size):
    return SimpleNamespace(index=range(size), per_row=True, blank=lambda: np.zeros(0, np.int32))
