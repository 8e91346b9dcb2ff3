"""The encoder on a GPU, beside Transformers. It needs neither Spark nor TensorFlow:

python -m benchmarks.gpu ENCODER TEXTS.json
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

import torch
import transformers

from benchmarks.common import Row, centred_cosines
from lgfr.features.encoder import Encoder

_FIDELITY_TEXTS = 2000


def against_transformers(encoder, texts):
    stock = transformers.AutoModel.from_pretrained(encoder.recipe.folder(), dtype=torch.float32)
    stock = stock.cuda().eval()

    @torch.inference_mode()
    def plainly(texts, batch_size):
        order, vectors = sorted(range(len(texts)), key=lambda row: len(texts[row])), []
        for start in range(0, len(texts), batch_size):
            batch = [texts[row] for row in order[start : start + batch_size]]
            inputs = encoder.tokenizer(
                batch, padding=True, truncation=True, max_length=512, return_tensors="pt"
            )
            vectors.append(stock(**inputs.to("cuda")).last_hidden_state[:, 0].clone())
        return torch.cat(vectors).float().cpu()[torch.tensor(order).argsort()].numpy()

    sample = texts[:_FIDELITY_TEXTS]
    cosines = centred_cosines(encoder.encode(sample), plainly(sample, 64))
    stock.to(torch.bfloat16)
    theirs = min(_seconds(plainly, texts, size) for size in (64, 128, 256, 512))
    ours = _seconds(encoder.encode, texts)
    tokens = sum(map(len, encoder.tokenize(texts))) // len(texts)
    what = f"encode on {torch.cuda.get_device_name()} ({tokens} tokens)"
    detail = f"{len(texts) / ours:,.0f} against {len(texts) / theirs:,.0f} reviews/s"
    yield Row(f"{what}: against Transformers", theirs / ours, detail, 1.5)
    yield Row(
        f"{what}: centred cosine", cosines.mean(), f"worst {cosines.min():.4f}", 0.995, unit=""
    )


def _seconds(encode, *arguments):
    """The median of three passes, after one that warms up. Tokenising counts."""
    times = []
    for _ in range(4):
        began = time.perf_counter()
        encode(*arguments)
        times.append(time.perf_counter() - began)
    return median(times[1:])


if __name__ == "__main__":
    given = Encoder.load("cuda", encoder=sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
    print(*against_transformers(*given), sep="\n")
