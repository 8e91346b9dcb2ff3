"""A review's rating, split among the model's branches, its phrases and its sentences.

Every amount is measured from the rating of an empty review by an unknown user of an unknown item.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from lgfr.explanation.sentences import MOST_EXACT, passages_of, shapley_values
from lgfr.features.base import Batch
from lgfr.features.words import content_words
from lgfr.models.backend import tf
from lgfr.models.fusion.lgfr import LGFR
from lgfr.serving.scorer import Scorer

_PATH_STEPS = 256
_ROUNDING = 1e-4
_NOBODY = pa.nulls(1, pa.string())
_BLANK = pa.RecordBatch.from_pydict({"user_id": _NOBODY, "item_id": _NOBODY, "text": [""]})


def explain_review(scorer: Scorer, rows: pa.RecordBatch) -> dict[str, Any]:
    """`rows` has one cleaned review."""
    if not isinstance(model := scorer.model, LGFR):
        return _from_outside(scorer, rows)
    text, batch, blank = rows["text"][0].as_py(), scorer.batch(rows), scorer.batch(_BLANK)
    start, end = model.branches(blank), model.branches(batch)
    slopes = _mean_slopes(model, start, end)
    parts = {"base": float(model.rating(start)[0])}
    parts |= {name: float((end[name] - start[name]).numpy()[0] @ slopes[name]) for name in end}

    rating = float(model.rating(end)[0])
    prediction = float(np.clip(rating, *scorer.blueprint.scale))
    if abs(remainder := rating - sum(parts.values())) > _ROUNDING:
        parts["remainder"] = remainder
    if prediction != rating:
        parts["clipping"] = prediction - rating
    result = {"kind": "review", "text": text, "prediction": prediction, "parts": parts}
    if "local" in end:
        result |= _phrases(model, text, batch, start["local"].numpy()[0], slopes["local"])
    if "global" in end:
        ends = {"": blank["vector"], text: batch["vector"]}
        result |= _sentences(scorer, text, ends, slopes["global"])
    return result


def _from_outside(scorer: Scorer, rows: pa.RecordBatch) -> dict[str, Any]:
    """For a model without LGFR's branches: rate the pair with more and more of the review."""
    (row,) = rows.to_pylist()

    def rate(texts: list[str]) -> list[float]:
        variants = pa.RecordBatch.from_pylist([row | {"text": text} for text in texts], rows.schema)
        return scorer.score(variants)["prediction"].to_pylist()

    base, (silent, prediction) = (
        scorer.score(_BLANK)["prediction"][0].as_py(),
        rate(["", row["text"]]),
    )
    ends = {"": silent, row["text"]: prediction}
    return {
        "kind": "review",
        "text": row["text"],
        "prediction": prediction,
        "parts": {"base": base, "interaction": silent - base, "review": prediction - silent},
    } | _by_sentence(
        row["text"], lambda texts: list(map(ends.get, texts, rate(texts), strict=False))
    )


def _mean_slopes(model: LGFR, start: Batch, end: Batch) -> dict[str, np.ndarray]:
    """The rating's gradient, averaged from start to end. Under a linear head, its weights."""
    steps = ((np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS).astype(np.float32)[:, None]
    path = {name: start[name] + steps * (end[name] - start[name]) for name in end}
    with tf.GradientTape() as tape:
        tape.watch(path)
        ratings = model.rating(path)
    return {name: g.numpy().mean(axis=0) for name, g in tape.gradient(ratings, path).items()}


def _phrases(
    model: LGFR, text: str, batch: Batch, blank: np.ndarray, slope: np.ndarray
) -> dict[str, Any]:
    """Each window's share of the local part, and each word's share of its windows."""
    tokens = text.split(" ")
    owners = content_words(pa.array(tokens)).value_parent_indices().to_numpy()
    owners = owners[: batch["words"][1][0]]
    phrases, by_token, widths = [], np.zeros(len(tokens)), model.cnn.widths
    windows = model.cnn.windows(*map(tf.constant, batch["words"])) if len(owners) else []
    blanks, slopes = np.split(blank, len(widths)), np.split(slope, len(widths))
    for width, (activations, _), zero, weights in zip(
        widths, windows, blanks, slopes, strict=False
    ):
        amounts = (activations.numpy() - zero) @ weights / len(activations)
        for first, amount in enumerate(amounts.tolist()):
            covered = owners[first : first + width]
            np.add.at(by_token, covered, amount / len(covered))
            span = int(covered[0]), int(covered[-1]) + 1
            phrases.append({"text": " ".join(tokens[slice(*span)]), "amount": amount, "span": span})
    return {
        "phrases": sorted(phrases, key=lambda phrase: -abs(phrase["amount"])),
        "words": [{"text": t, "amount": a} for t, a in zip(tokens, by_token.tolist(), strict=True)],
    }


def _sentences(
    scorer: Scorer, text: str, ends: dict[str, np.ndarray], slope: np.ndarray
) -> dict[str, Any]:
    """`ends` has the vectors that the parts came from; in another batch they would round apart."""
    model = cast(LGFR, scorer.model)

    def worth(texts: list[str]) -> list[float]:
        rows = pa.RecordBatch.from_pydict({"text": texts})
        encoded = scorer.batch(rows, [model.data.features["vector"]])["vector"]
        vectors = np.concatenate([ends.get(t, encoded[[row]]) for row, t in enumerate(texts)])
        return (model.global_features(tf.constant(vectors)).numpy() @ slope).tolist()

    return _by_sentence(text, worth)


def _by_sentence(text: str, worth: Callable[[list[str]], list[Any]]) -> dict[str, Any]:
    passages = passages_of(text)
    amounts = shapley_values(
        len(passages), lambda teams: worth([" ".join(passages[n] for n in team) for team in teams])
    ).tolist()
    return {
        "sentences": [{"text": t, "amount": a} for t, a in zip(passages, amounts, strict=True)],
        "sentences_exact": len(passages) <= MOST_EXACT,
    }
