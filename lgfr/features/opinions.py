"""Aspects, and the opinions that training reviews pass on them."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lgfr.errors import LgfrError
from lgfr.features.base import Batch, Stored, as_bytes
from lgfr.features.index import Index, map_numbered
from lgfr.features.tagging import NOUN, Lexicon, LexiconSettings, read_lines, tag
from lgfr.features.vocabulary import Numbered, commonest
from lgfr.settings import FileSettings, about
from lgfr.workspace import Snapshot, Workspace, locate

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_NEAR = 4  # words between an aspect term and an opinion word
_MENTIONS = "user int, item int, aspect int, polarity double"


class OpinionSettings(LexiconSettings):
    aspect_terms: Annotated[int, about("how many nouns become aspects", ge=1, le=1000)] = 100
    aspect_file: Annotated[str, about("a file of aspect terms instead, one per line")] = ""
    opinions: Annotated[str, about("a file of ready rows: user, item, aspect, polarity")] = ""


class Opinions(Stored):
    """Holds the aspects' `terms`, and a row per mention: `user`, `item`, `aspect`, `polarity`."""

    lexicon: Lexicon
    terms: int | list[str]
    ready: str
    ready_version: str

    @classmethod
    def of(cls, settings: OpinionSettings) -> Opinions:
        given = sorted(set(read_lines(settings.aspect_file))) if settings.aspect_file else None
        if phrases := [term for term in given or () if " " in term]:
            raise LgfrError(f"{settings.aspect_file} has '{phrases[0]}'. Give one word per line.")
        path = locate(settings.opinions) if settings.opinions else None
        version = f"{path.stat().st_size}-{path.stat().st_mtime}" if path else ""
        terms = given or settings.aspect_terms
        return cls(Lexicon.of(settings), terms, str(path or ""), version, name="opinions")

    def compute(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, np.ndarray]:
        from lgfr.spark import training_rows

        rows = training_rows(snapshot)
        if self.ready:
            given = _read_ready(self.ready)
            terms = sorted(given["aspect"].unique().to_pylist())
            pairs = rows.select("user_id", "item_id")  # opinions of held-out reviews stay out
            rows = rows.sparkSession.createDataFrame(given).join(pairs, pairs.columns)
            work = partial(_ready_mentions, Index(terms))
        else:
            terms = self.terms if isinstance(self.terms, list) else self._commonest_nouns(rows)
            work = partial(_mentions, Index(terms), self.lexicon)
        table = map_numbered(workspace, snapshot, rows, work, _MENTIONS).toArrow()
        if not len(table):
            raise LgfrError(
                "No training review passes an opinion on any aspect. The default lexicon is "
                "English; see --lexicon, --aspect-file and --opinions."
            )
        table = table.sort_by([(name, "ascending") for name in table.column_names])
        return {name: table[name].to_numpy() for name in table.column_names} | {
            "terms": np.array(terms)
        }

    def _commonest_nouns(self, rows: DataFrame) -> list[str]:
        assert isinstance(self.terms, int)
        return commonest(rows, partial(_judged_nouns, self.lexicon), self.terms)


class Tagged(NamedTuple):
    """All tokens of some reviews, end to end, and each review's number of them."""

    words: np.ndarray
    tags: np.ndarray
    polarity: np.ndarray
    lengths: np.ndarray


class TaggedWords(Numbered):
    """Each token's word number, part of speech and polarity, packed into one number."""

    lexicon: Lexicon

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        tokens = tag(rows["text"], self.lexicon)
        numbers = self.vocabulary.index.numbers(tokens.words)
        packed = (numbers << 5 | tokens.tags << 2 | tokens.polarity + 1).astype(np.int32)
        return as_bytes(packed, np.searchsorted(tokens.text, np.arange(len(rows) + 1)))

    @staticmethod
    def unpacked(arrays: tuple[np.ndarray, np.ndarray]) -> Tagged:
        packed, lengths = arrays
        return Tagged(packed >> 5, packed >> 2 & 7, (packed & 3) - 1, lengths)


def _judged_nouns(lexicon: Lexicon, texts: pa.Array) -> pa.Array:
    tokens = tag(texts, lexicon)
    judged = (tokens.tags == NOUN) & ~tokens.is_opinion & (tokens.distance <= _NEAR)
    nouns = tokens.words.filter(pa.array(judged))
    return nouns.filter(pc.greater(pc.utf8_length(nouns), 2))  # the tagger's default is a noun


def _mentions(
    terms: Index, lexicon: Lexicon, rows: pa.RecordBatch, users: np.ndarray, items: np.ndarray
) -> Batch:
    tokens = tag(rows["text"], lexicon)
    aspects = terms.numbers(tokens.words) - 1
    found = (aspects >= 0) & (tokens.polarity != 0)
    return {
        "user": users[tokens.text[found]],
        "item": items[tokens.text[found]],
        "aspect": aspects[found],
        "polarity": tokens.polarity[found].astype(float),
    }


def _ready_mentions(
    terms: Index, rows: pa.RecordBatch, users: np.ndarray, items: np.ndarray
) -> Batch:
    aspects = terms.numbers(rows["aspect"]) - 1
    return {"user": users, "item": items, "aspect": aspects, "polarity": rows["polarity"]}


def _read_ready(path: str) -> pa.Table:
    from lgfr.data.columns import OPINIONS
    from lgfr.data.sources import find_sources
    from lgfr.data.values import parse_ids, parse_numbers

    blocks = []
    for source in find_sources([path], FileSettings(), OPINIONS):
        for block in source.complete_blocks():
            *names, polarity = (source.role(role, block.columns) for role in OPINIONS.required)
            ids, polarities = list(map(parse_ids, names)), parse_numbers(polarity)
            if not (np.abs(polarities) <= 1).all() or ids[2].null_count:
                raise LgfrError(
                    f"Every row of {path} needs an aspect, and a polarity from -1 to 1."
                )
            blocks.append(
                pa.table([*ids, polarities], ["user_id", "item_id", "aspect", "polarity"])
            )
    return pa.concat_tables(blocks)
