"""roberta-base on real reviews. Loading the model is timed only for `lgfr embed` as a whole."""

import json
import random
import shutil
import time

import numpy as np
import torch

from benchmarks import common
from benchmarks.common import WORK, Row, centred_cosines, timed
from benchmarks.gpu import against_transformers
from lgfr.features.encoder import Encoder
from tests.helpers import read_table


def short():
    yield from _against_sentence_transformers("short", _texts(common.SHORT_REVIEWS, 512))


def long():
    yield from _against_sentence_transformers("long", _texts(common.LONG_REVIEWS, 160))


def whole():
    workspace = common.reviews_workspace(common.SHORT_REVIEWS)
    for made in ("features", "fitted", "examples"):
        shutil.rmtree(workspace / made, ignore_errors=True)
    texts = sorted({row["text"] for row in read_table(workspace / "reviews")})
    # The bare encoder reads every tenth text, half before and half after; rates are in tokens.
    encoder, halves = Encoder.load("cpu"), (texts[::20], texts[10::20])
    bare_seconds = _time(encoder, halves[0])[0]
    embed = timed("lgfr", "embed", "--workspace", workspace, "--json")
    bare_seconds += _time(encoder, halves[1])[0]
    assert embed.json["encoded"] == len(texts)
    bare = _tokens(encoder, halves[0] + halves[1]) / bare_seconds
    rate = _tokens(encoder, texts) / embed.seconds
    detail = (
        f"{len(texts):,} reviews in {embed.seconds:.0f} s: {rate:,.0f} against {bare:,.0f} tokens/s"
    )
    yield Row("lgfr embed as a whole: share of the bare encoder's rate", rate / bare, detail, 0.9)


def gpu():
    if not torch.cuda.is_available():
        print("There is no GPU here, so its row is left out.")
        return
    yield from against_transformers(Encoder.load("cuda"), _texts(common.SHORT_REVIEWS, 10_000))


def _against_sentence_transformers(label, texts):
    encoder, bf16 = Encoder.load("cpu"), common.has_bf16()
    (WORK / "texts.json").write_text(json.dumps(texts))

    def peer(batch_size, dtype):
        script = common.PEERS_PYTHON, common.BASELINES / "sentence_encoder.py"
        files = encoder.recipe.folder(), WORK / "texts.json", WORK / "vectors.npy"
        return timed(*script, *files, batch_size, dtype).json, np.load(WORK / "vectors.npy")

    default, reference = peer(32, "float32")
    ours, vectors = _time(encoder, texts)
    settings = [(8, "bfloat16"), (16, "bfloat16")] if bf16 else [(8, "float32")]
    tuned = [peer(*setting) for setting in settings]
    best = min([default, *(s for s, v in tuned if centred_cosines(v, reference).mean() >= 0.995)])

    def detail(theirs):
        return f"{len(texts) / ours:.1f} against {len(texts) / theirs:.1f} reviews/s"

    what = f"encode {label} reviews ({_tokens(encoder, texts) // len(texts)} tokens)"
    yield Row(
        f"{what}: against the peer's defaults", default / ours, detail(default), 5 if bf16 else 1.2
    )
    yield Row(
        f"{what}: against its fastest setting", best / ours, detail(best), 1.5 if bf16 else None
    )
    cosines = centred_cosines(vectors, reference)
    yield Row(
        f"{what}: centred cosine", cosines.mean(), f"worst {cosines.min():.4f}", 0.995, unit=""
    )


def _texts(name, count):
    texts = sorted(row["text"] for row in read_table(common.reviews_workspace(name) / "reviews"))
    return random.Random(0).sample(texts, min(count, len(texts)))


def _time(encoder, texts):
    encoder.encode(texts[:4])
    began = time.perf_counter()
    vectors = encoder.encode(texts)
    return time.perf_counter() - began, vectors


def _tokens(encoder, texts):
    return sum(map(len, encoder.tokenize(texts)))


CASES = [short, long, whole, gpu]
