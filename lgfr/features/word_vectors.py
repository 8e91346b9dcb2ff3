"""Frozen word vectors: derived from the encoder, GloVe's, or read from a file."""

import zipfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from lgfr.errors import LgfrError
from lgfr.features.recipe import Recipe

SIZE = 300
_SPREAD = 0.4  # about that of GloVe's coordinates, so that one learning rate suits both
_GLOVE_REPOSITORY, _GLOVE_ARCHIVE, _GLOVE_FILE = (
    "stanfordnlp/glove",
    "glove.6B.zip",
    "glove.6B.300d.txt",
)


def resolve(origin: str, recipe: Recipe | None) -> tuple[str, str]:
    """The origin's full name, and a version that changes when its vectors do."""
    if origin == "encoder":
        assert recipe is not None
        return origin, recipe.revision
    if origin == "glove":
        return origin, _GLOVE_FILE
    path = Path(origin).resolve()
    if not path.is_file():
        raise LgfrError(f"--word-vectors must be encoder, glove or a file, and {origin} is none.")
    return str(path), f"{path.stat().st_size}-{path.stat().st_mtime_ns}"


def look_up(words: list[str], origin: str, recipe: Recipe | None) -> np.ndarray:
    if origin == "encoder":
        from lgfr.spark import confine_task, session

        def in_task(words: list[str]) -> np.ndarray:
            confine_task()
            return from_encoder(words, recipe)

        # An executor has PyTorch, and usually the encoder in memory; the driver may have neither.
        return session().sparkContext.parallelize([words], 1).map(in_task).collect()[0]
    if origin == "glove":
        with zipfile.ZipFile(_download_glove()) as archive, archive.open(_GLOVE_FILE) as lines:
            return from_text(words, lines, origin)
    with open(origin, "rb") as file:
        return from_text(words, file, origin)


def from_encoder(words: list[str], recipe: Recipe | None) -> np.ndarray:
    """The mean of each word's token embeddings, on the embeddings' 300 principal axes."""
    from lgfr.features.encoder import shared_encoder

    assert recipe is not None
    encoder = shared_encoder(recipe)
    tokens = encoder.token_vectors.cpu().numpy()
    tokens = tokens - tokens.mean(axis=0)
    axes = np.linalg.eigh((tokens.T @ tokens).astype(np.float64))[1][:, ::-1][:, :SIZE]
    axes *= np.sign(axes.sum(axis=0))  # an eigenvector's sign differs between libraries
    tokens = tokens @ axes.astype(np.float32)
    tokens *= _SPREAD / tokens.std()
    vectors = np.zeros((len(words), SIZE), np.float32)
    for row, word in enumerate(words):
        if pieces := encoder.tokenizer.encode(f" {word}", add_special_tokens=False):
            vectors[row, : tokens.shape[1]] = tokens[pieces].mean(axis=0)
    return vectors


def from_text(words: list[str], lines: Iterable[bytes], name: str) -> np.ndarray:
    """Read `word 0.1 0.2 …` lines. A word that the file lacks gets zeros."""
    lines = (line.removeprefix(b"\xef\xbb\xbf") for line in lines if line.strip())
    first = next(lines, b"").split()
    has_header = len(first) == 2 and all(field.isdigit() for field in first)
    size = int(first[1]) if has_header else len(first) - 1
    wanted = {word.encode(): row for row, word in enumerate(words)}
    vectors = np.zeros((len(words), max(size, 1)), np.float32)
    for line in lines if has_header else chain([b" ".join(first)], lines):
        word, _, numbers = line.partition(b" ")
        if word in wanted and len(fields := numbers.split()) == size:
            try:
                vectors[wanted.pop(word)] = [float(field) for field in fields]
            except ValueError:
                break
    else:
        if vectors.any():
            return vectors
    raise LgfrError(
        f"{name} has no vectors for the reviews' words in GloVe or word2vec text format "
        "(a word and its numbers on each line). Check --word-vectors."
    )


def _download_glove() -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(_GLOVE_REPOSITORY, _GLOVE_ARCHIVE)
    except OSError as error:
        raise LgfrError(
            f"Cannot fetch GloVe from {_GLOVE_REPOSITORY} on the Hugging Face hub "
            f"({str(error).splitlines()[0]}). Give --word-vectors the path of {_GLOVE_FILE}."
        ) from None
