"""A review as the numbers of its words, and a frozen vector for each word."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from lgfr.features import word_vectors
from lgfr.features.base import Feature, as_bytes, load_arrays, save_arrays
from lgfr.features.index import UNKNOWN, Index
from lgfr.features.recipe import Recipe
from lgfr.features.words import content_words, sentences
from lgfr.ragged import bounds_of, ranges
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
            rows, limit = training_rows(snapshot), self.vocabulary_size
            words = commonest(rows, lambda texts: content_words(texts).flatten(), limit)
            if self.origin:
                vectors = np.pad(
                    word_vectors.look_up(words, self.origin, self.recipe), ((1, 0), (0, 0))
                )
                save_arrays(self.file("vectors.npz"), {"vectors": vectors})
            Index(words).save(self.file("words.json"))
        return {}

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        numbers, lengths = self.numbers(rows["text"])
        return as_bytes(numbers, bounds_of(lengths))

    def numbers(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        words = content_words(texts)
        bounds = words.offsets.to_numpy()
        lengths = np.minimum(np.diff(bounds), self.max_words)
        return self.index.numbers(words.flatten())[ranges(bounds[:-1], lengths)], lengths

    def heaviest(self, weights: np.ndarray, count: int = 8) -> str:
        """The words with the largest of these weights, one per word number."""
        best = np.argsort(-weights[1:], kind="stable")[:count]
        return ", ".join(self.index.names[best[weights[1:][best] > 0]])

    def arrays(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return end_to_end(values)


class Numbered(Feature):
    """Another column of numbers per review, which shares the folder of a vocabulary."""

    words: Words

    @cached_property
    def vocabulary(self) -> Words:
        return self.words.moved_to(UPath(self.folder))

    def located(self, workspace: Workspace, snapshot: Snapshot) -> Self:
        return self.moved_to(UPath(self.words.located(workspace, snapshot).folder))

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        return self.vocabulary.fit(workspace, snapshot)

    def arrays(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return end_to_end(values)


class Sentences(Numbered):
    """Like `Words`, but each sentence's first word is negative. Unknown words are left out."""

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        split = sentences(rows["text"])
        numbers, lengths = self.vocabulary.numbers(split.flatten())
        sentence = np.repeat(np.arange(len(lengths)), lengths)[numbers != UNKNOWN]
        numbers = numbers[numbers != UNKNOWN]
        numbers[np.diff(sentence, prepend=-1) > 0] *= -1
        return as_bytes(numbers, np.searchsorted(sentence, split.offsets.to_numpy()))


def end_to_end(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A binary column of int32 lists as (all numbers, each list's length)."""
    lengths = np.fromiter(map(len, values), np.int32, len(values)) // 4
    return np.frombuffer(b"".join(values), np.int32), lengths


def commonest(
    reviews: DataFrame, words_of: Callable[[pa.Array], pa.Array], limit: int
) -> list[str]:
    """The words that `words_of(texts)` gives most often."""
    from pyspark.sql import functions as F

    def count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_struct_array(pc.value_counts(words_of(batch["text"])))

    counts = reviews.select("text").mapInArrow(count, "values string, counts long")
    totals = counts.groupBy("values").agg(F.sum("counts").alias("total"))
    return totals.orderBy(F.desc("total"), "values").limit(limit).toArrow()["values"].to_pylist()
