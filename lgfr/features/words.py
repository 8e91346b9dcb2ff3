"""The one word tokeniser, shared by training and serving."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Negations and words of degree or contrast (but, too, very) carry the rating, so they are absent.
STOP_WORDS = pa.array(
    """
    a about above after all also am an and any are as at be been before being below between both
    by can could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself me my myself of on onto or other our
    ours ourselves own shall she so some such than that the their theirs them themselves then there
    these they this those through to until upon us was we were what when where which while who whom
    whose why will with you your yours yourself yourselves
    """.split()  # noqa: SIM905
)


def content_words(texts: pa.Array, stop_words: pa.Array = STOP_WORDS) -> pa.ListArray:
    """Lower-cased words of each cleaned text, without punctuation or stop words."""
    chunks = pc.ascii_split_whitespace(texts)
    # Regular expressions are slow, so they see each distinct chunk only once.
    distinct = pc.dictionary_encode(chunks.flatten())
    words = _words_of(distinct.dictionary, stop_words).take(distinct.indices)
    return pa.ListArray.from_arrays(words.offsets.take(chunks.offsets), words.flatten())


def all_words(texts: pa.Array) -> pa.ListArray:
    return content_words(texts, STOP_WORDS[:0])


def sentences(texts: pa.Array) -> pa.ListArray:
    return pc.split_pattern_regex(texts, r"[.!?]+ ")


def clauses(texts: pa.Array) -> pa.ListArray:
    return pc.split_pattern_regex(texts, r"[.!?,;:]+ |[()]| - |(?i: (but|although|though|while) )")


def without_stop_words(texts: pa.Array) -> pa.Array:
    return pc.binary_join(content_words(texts), " ")


def keep_in_lists(lists: pa.ListArray, keep: np.ndarray) -> pa.ListArray:
    """Filter the elements of all lists by one mask over their flattened values."""
    kept_before = np.concatenate([[0], np.cumsum(keep)]).astype(np.int32)
    return pa.ListArray.from_arrays(
        kept_before[lists.offsets.to_numpy()], lists.flatten().filter(pa.array(keep))
    )


def _words_of(chunks: pa.Array, stop_words: pa.Array) -> pa.ListArray:
    chunks = pc.replace_substring(pc.utf8_lower(chunks), "’", "'")
    chunks = pc.replace_substring_regex(chunks, r"'(s|d|m|ll|re|ve)\b", " ")
    # Unicode's classes take milliseconds to compile, which a single request would notice.
    is_ascii = pc.all(pc.string_is_ascii(chunks)).as_py()
    parts = pc.split_pattern_regex(chunks, r"[^a-z0-9']+" if is_ascii else r"[^\pL\pM\pN']+")
    words = pc.replace_substring_regex(pc.utf8_trim(parts.flatten(), "'"), r"^.*n't$", "n't")
    useless = pc.or_(pc.equal(words, ""), pc.is_in(words, stop_words))
    keep = ~useless.to_numpy(zero_copy_only=False)
    return keep_in_lists(pa.ListArray.from_arrays(parts.offsets, words), keep)
