"""Each word's part of speech, and the opinion that its clause passes on it."""

import warnings
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lgfr.errors import LgfrError
from lgfr.features.base import Feature
from lgfr.features.words import all_words, clauses
from lgfr.settings import Settings, about
from lgfr.workspace import Snapshot, Workspace

TAGS = ("other", "NN", "JJ", "VB", "RB", "DT", "IN", "PR")  # how Penn Treebank tags begin
NOUN = TAGS.index("NN")
_NEGATORS = pa.array(["not", "no", "never", "n't", "cannot", "hardly", "without"])
_NEGATION_REACH = 3
_WEAKEST_POLARITY = 0.25  # below it, TextBlob has words such as "little" and "new"


class LexiconSettings(Settings):
    lexicon: Annotated[str, about("a file of `word polarity` lines (default TextBlob's)")] = ""


class Lexicon(Feature):
    """Opinion words, each with its sign: the user's, or else TextBlob's."""

    given: dict[str, int] | None

    per_row = False

    @classmethod
    def of(cls, settings: LexiconSettings) -> Lexicon:
        if not settings.lexicon:
            return cls(None, name="lexicon")
        try:
            entries = [line.replace(",", " ").split() for line in read_lines(settings.lexicon)]
            return cls({word: int(np.sign(float(n))) for word, n in entries}, name="lexicon")
        except ValueError:
            raise LgfrError(
                f"Each line of {settings.lexicon} must be a word and a number, such as `flimsy -1`."
            ) from None

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        return {}

    def signs(self, words: list[str]) -> np.ndarray:
        signs = _textblob_signs() if self.given is None else self.given
        return np.array([signs.get(word, 0) for word in words], np.int32)


class Tokens(NamedTuple):
    """The words of some texts, end to end, stop words included."""

    words: pa.Array
    text: np.ndarray  # which text each is in
    tags: np.ndarray
    polarity: np.ndarray  # of the nearest other opinion word in the clause; 0 if there is none
    distance: np.ndarray  # to that word
    is_opinion: np.ndarray


def tag(texts: pa.Array, lexicon: Lexicon) -> Tokens:
    """A negator among the three words before an opinion word reverses it."""
    split = clauses(texts)
    by_clause = all_words(split.flatten())
    words, clause = by_clause.flatten(), by_clause.value_parent_indices().to_numpy()
    distinct = words.dictionary_encode()
    names, which = distinct.dictionary.to_pylist(), distinct.indices.to_numpy()
    signs = lexicon.signs(names)[which]
    negates = pc.is_in(words, _NEGATORS).to_numpy(zero_copy_only=False)
    negated = np.zeros(len(words), bool)
    for back in range(1, _NEGATION_REACH + 1):
        negated[back:] |= negates[:-back] & (clause[back:] == clause[:-back])
    polarity, distance = _nearest(np.where(negated, -signs, signs), clause)
    text = split.value_parent_indices().to_numpy()[clause]
    return Tokens(words, text, _tags(names)[which], polarity, distance, signs != 0)


def read_lines(path: str) -> list[str]:
    """A small file's lines that are not blank, in lower case."""
    try:
        lines = Path(path).read_text("utf-8-sig").lower().splitlines()
    except UnicodeError:
        raise LgfrError(f"{path} is not UTF-8 text. Save it as that.") from None
    return [line.strip() for line in lines if line.strip()]


def _nearest(signs: np.ndarray, clause: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of two equally near opinion words, the earlier one counts."""
    places, opinions = np.arange(len(signs)), np.flatnonzero(signs)
    polarity, distance = np.zeros_like(signs), np.full(len(signs), np.inf)
    if len(opinions):
        before = np.searchsorted(opinions, places) - 1
        for found in (before, np.searchsorted(opinions, places, "right")):
            other = opinions[np.clip(found, 0, len(opinions) - 1)]
            gap = np.abs(other - places)
            closer = (clause[other] == clause) & (gap > 0) & (gap < distance)
            polarity[closer], distance[closer] = signs[other[closer]], gap[closer]
    return polarity, distance


def _tags(words: list[str]) -> np.ndarray:
    """TextBlob gives each word its commonest tag, whatever the context."""
    from textblob.en import parser

    with warnings.catch_warnings(action="ignore"):  # it leaves its data files open
        tagged = parser.find_tags(words)
    return np.array([TAGS.index(t[:2]) if t[:2] in TAGS else 0 for _, t in tagged], np.int32)


@cache
def _textblob_signs() -> dict[str, int]:
    from textblob.en import sentiment

    with warnings.catch_warnings(action="ignore"):
        polarities = {word: senses[None][0] for word, senses in sentiment.items()}
    return {w: int(np.sign(p)) for w, p in polarities.items() if abs(p) >= _WEAKEST_POLARITY}
