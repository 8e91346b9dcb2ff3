"""The one text cleaner, shared by preprocessing and serving."""

import html
import html.entities
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Only real element names count as tags, so "<3", "< $20" and "<grin>" stay text.
_INLINE = "a|abbr|b|big|cite|code|em|font|i|mark|s|small|span|strike|strong|sub|sup|tt|u|wbr"
_BLOCK = (
    "article|audio|blockquote|body|br|button|caption|center|dd|del|div|dl|dt|embed|figure|footer|"
    "form|h[1-6]|head|header|hr|html|iframe|img|input|ins|label|li|link|meta|object|ol|p|pre|q|"
    "script|section|source|style|table|tbody|td|th|thead|title|tr|ul|video|o:p"
)
_ATTRIBUTES = r"(?:\s[^<>=]*+=[^<>]*+|\s*+/?)"
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}){_ATTRIBUTES}>", re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK}){_ATTRIBUTES}>|<!--[^<>]*-->", re.IGNORECASE)
# The semicolon is required: without it "R&notes" would become "R¬es".
_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z0-9]{2,31};)")

_SPACE = ord(" ")
_BLOCK_BYTES = 1 << 18  # scans of this size stay in the processor's cache


def clean_text(texts: pa.Array) -> pa.Array:
    """Remove HTML tags, decode entities and collapse white space. Null becomes ''."""
    texts = texts.fill_null("")
    return pc.coalesce(corrections(texts), texts)


def titled(titles: pa.Array, texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(titles.fill_null(""), texts, " ")


def corrections(texts: pa.Array) -> pa.Array:
    """Each text's cleaned form, or null where the text is clean already, as most are."""
    cleaned = np.full(len(texts), None, dtype=object)
    rows = _suspect_rows(texts)
    for row, text in zip(rows.tolist(), texts.take(rows).to_numpy(False), strict=True):
        if (result := _clean_one(text)) != text:
            cleaned[row] = result
    return pa.array(cleaned, pa.string())


def count_words(cleaned: pa.Array) -> pa.Array:
    """The number of words in each cleaned text: one more than its spaces."""
    data, offsets = _bytes_and_offsets(cleaned)
    filled = offsets[1:] > offsets[:-1]
    counts = np.zeros(len(cleaned), np.int32)
    if filled.any():
        counts[filled] = np.add.reduceat(data == _SPACE, offsets[:-1][filled], dtype=np.int32) + 1
    return pa.array(counts)


def _clean_one(text: str) -> str:
    if "<" in text:
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text))
    if "&" in text:
        text = _ENTITY.sub(_decode_entity, text)
    return " ".join(text.split())


def _decode_entity(match: re.Match[str]) -> str:
    name = match[1]
    return html.unescape(match[0]) if name[0] == "#" else html.entities.html5.get(name, match[0])


def _suspect_rows(texts: pa.Array) -> np.ndarray:
    """Rows with a byte that cleaning might touch, found without visiting rows one by one."""
    data, offsets = _bytes_and_offsets(texts)
    filled = offsets[1:] > offsets[:-1]
    edges = np.concatenate([offsets[:-1][filled], offsets[1:][filled] - 1])
    hits = [edges[data[edges] == _SPACE]]
    for start in range(0, len(data), _BLOCK_BYTES):
        block = data[start : start + _BLOCK_BYTES + 1]
        space = block == _SPACE
        # As signed bytes, both control characters and all of non-ASCII are below the space.
        suspect = (block.view(np.int8) < _SPACE) | (block == ord("<")) | (block == ord("&"))
        suspect[1:] |= space[1:] & space[:-1]
        hits.append(np.flatnonzero(suspect) + start)
    flagged = np.zeros(len(texts), bool)
    flagged[np.searchsorted(offsets, np.concatenate(hits), side="right") - 1] = True
    return np.flatnonzero(flagged)


def _bytes_and_offsets(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return data[offsets[0] : offsets[-1]], offsets - offsets[0]
