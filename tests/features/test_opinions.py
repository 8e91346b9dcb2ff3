import pandas as pd
import pyarrow as pa
import pytest

import lgfr
from lgfr.features.index import ID_FEATURES
from lgfr.features.opinions import Opinions, OpinionSettings
from lgfr.features.tagging import NOUN, Lexicon, LexiconSettings, tag
from lgfr.workspace import Workspace


def judged(texts, lexicon=""):
    tokens = tag(pa.array(texts, pa.string()), Lexicon.of(LexiconSettings(str(lexicon))))
    rows = zip(tokens.text, tokens.words.to_pylist(), tokens.polarity, tokens.tags, strict=True)
    return {(text, word): polarity for text, word, polarity, kind in rows if kind == NOUN}


def test_a_noun_takes_the_nearest_opinion_of_its_clause():
    texts = [
        "Great battery but awful screen, a cable.",
        "",
        "The price isn't very good. No, nice tone",
    ]
    assert judged(texts) == {
        (0, "battery"): 1,
        (0, "screen"): -1,
        (0, "cable"): 0,
        (2, "price"): -1,
        (2, "tone"): 1,
    }
    assert judged([]) == judged([""]) == {}


def test_a_lexicon_file_replaces_the_default(tmp_path):
    (file := tmp_path / "lexicon.txt").write_bytes(b"\xef\xbb\xbfGreat -2\r\n\r\nwooden,0.5\r\n")
    assert judged(["great battery, wooden body, awful tone"], file) == {
        (0, "battery"): -1,
        (0, "body"): 1,
        (0, "tone"): 0,
    }
    file.write_text("great\n")
    with pytest.raises(lgfr.LgfrError, match="a word and a number"):
        judged([], file)


def test_given_terms_and_ready_rows_count_only_for_training_reviews(workspace, reviews, tmp_path):
    workspace = Workspace(workspace)
    snapshot = workspace.snapshot()
    users = ID_FEATURES[0].fitted(workspace, snapshot).index

    def stored(**settings):
        return Opinions.of(OpinionSettings.of(settings)).fitted(workspace, snapshot).load()

    (tmp_path / "terms.txt").write_text("Price\nsound\n")
    assert stored(aspect_file=tmp_path / "terms.txt")["terms"].tolist() == ["price", "sound"]
    chosen = pd.concat([reviews.query(f"split == '{s}'")[:1] for s in ("train", "test")])
    chosen[["user_id", "item_id"]].assign(aspect="tone", polarity=-0.5).to_csv(
        tmp_path / "o.csv", index=False
    )
    ready = stored(opinions=tmp_path / "o.csv")
    assert users.names_of(ready["user"]).to_pylist() == chosen.user_id[:1].tolist()
    assert (ready["terms"].tolist(), ready["polarity"].tolist()) == (["tone"], [-0.5])
