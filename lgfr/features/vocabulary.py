"""A review as the numbers of its words, and a frozen vector for each word."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lgfr.features import word_vectors
from lgfr.features.base import Feature, as_bytes, load_arrays, save_arrays
from lgfr.features.index import Index
from lgfr.features.recipe import Recipe
from lgfr.features.words import content_words
from lgfr.settings import Settings, about, fingerprint
from lgfr.workspace import Snapshot, Workspace

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class VocabularySettings(Settings):
    vocabulary_size: Annotated[int, about("how many of the commonest words", ge=1)] = 50_000
    max_words: Annotated[int, about("how many of a review's words are read", ge=1)] = 512


class WordSettings(VocabularySettings):
    word_vectors: Annotated[
        str, about("encoder, glove, or a file in GloVe or word2vec text format")
    ] = "encoder"


class Words(Feature):
    """A batch is (all reviews' word numbers end to end, each review's length)."""

    origin: str
    origin_version: str
    recipe: Recipe | None
    vocabulary_size: int
    max_words: int

    @classmethod
    def of(cls, settings: WordSettings, recipe: Recipe | None) -> Words:
        origin, version = word_vectors.resolve(settings.word_vectors, recipe)
        return cls(
            origin, version, recipe, settings.vocabulary_size, settings.max_words, name="words"
        )

    @classmethod
    def without_vectors(cls, settings: VocabularySettings) -> Words:
        return cls("", "", None, settings.vocabulary_size, settings.max_words, name="words")

    @property
    def key(self) -> str:
        return fingerprint(self.origin, self.origin_version, self.vocabulary_size, self.max_words)

    @cached_property
    def index(self) -> Index:
        return Index.load(self.file("words.json"))

    def vectors(self) -> np.ndarray:
        """One row per word number; the unknown word's is zero."""
        return load_arrays(self.file("vectors.npz"))["vectors"]

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        from lgfr.spark import training_rows

        if not self.file("words.json").exists():
            words = commonest_words(training_rows(snapshot), self.vocabulary_size)
            if self.origin:
                vectors = np.pad(
                    word_vectors.look_up(words, self.origin, self.recipe), ((1, 0), (0, 0))
                )
                save_arrays(self.file("vectors.npz"), {"vectors": vectors})
            Index(words).save(self.file("words.json"))
        return {}

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        words = content_words(rows["text"])
        lengths = np.diff(words.offsets.to_numpy())
        place = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        numbers = self.index.numbers(words.flatten())[place < self.max_words]
        return as_bytes(numbers, np.append(0, np.minimum(lengths, self.max_words).cumsum()))

    def arrays(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.fromiter(map(len, values), np.int32, len(values)) // 4
        return np.frombuffer(b"".join(values), np.int32), lengths


def commonest_words(reviews: DataFrame, limit: int) -> list[str]:
    from pyspark.sql import functions as F

    counts = reviews.select("text").mapInArrow(_count_words, "values string, counts long")
    totals = counts.groupBy("values").agg(F.sum("counts").alias("total"))
    return totals.orderBy(F.desc("total"), "values").limit(limit).toArrow()["values"].to_pylist()


def _count_words(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        words = content_words(batch["text"]).flatten()
        yield pa.RecordBatch.from_struct_array(pc.value_counts(words))
