import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgfr.data import cleaning
from lgfr.data.cleaning import clean_text, count_words

messy_texts = st.lists(
    st.lists(st.sampled_from(["a", "é", " ", "\t", "\u00a0", "<br>", "<", "&amp;", "&", "日"])).map(
        "".join
    )
)


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("Good.<br /><br/>Very <B>good</B>.", "Good. Very good."),
        ('See <a href="x?a=1&b=2" class=y>this</a>', "See this"),
        ("I <3 it, and at < $20 > all others", "I <3 it, and at < $20 > all others"),
        ("<grin> if a <b and c> d", "<grin> if a <b and c> d"),
        ("Tom &amp; Jerry &#34;live&#x22;&nbsp;&eacute;", 'Tom & Jerry "live" é'),
        ("R&notes &nosuch; AT&T", "R&notes &nosuch; AT&T"),
        ("type &lt;br&gt; for a break", "type <br> for a break"),
        ("  two\r\n\tlines\u00a0here ", "two lines here"),
        ("とても良い 👍 مرحبا", "とても良い 👍 مرحبا"),
        (None, ""),
    ],
)
def test_cleans(raw, clean):
    assert clean_text(pa.array([raw], pa.string())).to_pylist() == [clean]


@given(messy_texts, st.integers(0, 3), st.integers(1, 9))
def test_the_byte_scan_misses_no_row(texts, skipped, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cleaning, "_BLOCK_BYTES", block_bytes)
        cleaned = clean_text(pa.array(texts, pa.string())[skipped:])
    assert cleaned.to_pylist() == [cleaning._clean_one(text) for text in texts[skipped:]]


@given(messy_texts)
def test_counts_words(texts):
    cleaned = clean_text(pa.array(texts, pa.string()))
    assert count_words(cleaned).to_pylist() == [len(text.split()) for text in cleaned.to_pylist()]
