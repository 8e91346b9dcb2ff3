"""What an encoder vector depends on, besides its text."""

import hashlib
import json
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import msgspec
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.settings import Settings, about, fingerprint

VECTOR_DTYPE = "<f2"
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


EncoderName = Annotated[str, about("a BERT-family hub name or folder")]


class EncoderSettings(Settings):
    encoder: EncoderName = "FacebookAI/roberta-base"
    encoder_layers: Annotated[
        tuple[int, ...], about("layers to read; -1 is the last, and 0 the one two thirds up")
    ] = (-1,)
    pooling: Annotated[
        Literal["first", "mean", "both"], about("a layer's first token, its mean, or both")
    ] = "first"
    max_tokens: Annotated[int, about("the encoder reads no further", ge=3)] = 512
    strip_stop_words: Annotated[
        bool, about("hide case, punctuation and stop words from the encoder too")
    ] = False


class Recipe(msgspec.Struct, frozen=True):
    """Encoder settings, pinned to exact weights. Equal keys mean equal vectors."""

    encoder: str
    revision: str
    is_local: bool
    layers: tuple[int, ...]
    pooling: str
    max_tokens: int
    strip_stop_words: bool
    size: int

    @classmethod
    def resolve(cls, settings: EncoderSettings) -> Recipe:
        is_local = Path(settings.encoder).is_dir()
        folder = Path(settings.encoder).resolve() if is_local else _download(settings.encoder)
        depth, width, positions = _shape(folder, settings.encoder)
        given = (n or round(2 * depth / 3) for n in settings.encoder_layers)
        layers = {n if n > 0 else depth + 1 + n for n in given}
        if not layers or not layers <= set(range(1, depth + 1)):
            raise LgfrError(f"--encoder-layers must be from 1 to {depth} for {settings.encoder}.")
        return cls(
            encoder=str(folder) if is_local else settings.encoder,
            revision=_hash_files(folder) if is_local else folder.name,
            is_local=is_local,
            layers=tuple(sorted(layers)),
            pooling=settings.pooling,
            max_tokens=min(settings.max_tokens, positions),
            strip_stop_words=settings.strip_stop_words,
            size=width * len(layers) * (2 if settings.pooling == "both" else 1),
        )

    @property
    def key(self) -> str:
        return fingerprint(
            self.revision, self.layers, self.pooling, self.max_tokens, self.strip_stop_words
        )

    def folder(self) -> Path:
        """The pinned weights on this machine, fetched if need be."""
        if not self.is_local:
            return _download(self.encoder, self.revision)
        return Path(_copied_here(self.encoder).name if "://" in self.encoder else self.encoder)


def encoder_files(folder: Path) -> list[Path]:
    """The files of a model folder that the encoder reads."""
    weights = next(filter(None, (list(folder.glob(name)) for name in _WEIGHT_FILES)), [])
    return sorted(weights + [file for name in _SMALL_FILES for file in folder.glob(name)])


@cache
def _copied_here(uri: str) -> TemporaryDirectory[str]:
    """A registered model's own encoder reaches executors through the workspace's store."""
    copy, folder = TemporaryDirectory(), UPath(uri)
    folder.fs.get(f"{folder.path}/", copy.name, recursive=True)
    return copy


def _download(name: str, revision: str | None = None) -> Path:
    """A cached copy comes first, so that a new commit on the hub does not outdate all vectors."""
    from huggingface_hub import snapshot_download

    failure = "it has no weights"
    for cached_only, weights in product((True, False), _WEIGHT_FILES):
        try:
            folder = snapshot_download(
                name,
                revision=revision,
                allow_patterns=[*_SMALL_FILES, weights],
                ignore_patterns="*/*",
                local_files_only=cached_only,
            )
        except (OSError, ValueError) as error:
            failure = str(error).strip().splitlines()[0]
            continue
        if any(Path(folder).glob(weights)) and len(encoder_files(Path(folder))) > 2:
            return Path(folder)
    raise LgfrError(
        f"The encoder '{name}' is neither a folder nor a model that the Hugging Face hub "
        f"would give ({failure}). Check --encoder and the network."
    )


def _shape(folder: Path, name: str) -> tuple[int, int, int]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        depth = config.get("num_hidden_layers") or config["n_layers"]
        width = config.get("hidden_size") or config["dim"]
        # RoBERTa's kin reserve two positions, which is why their tables have 514 for 512 tokens.
        reserved = 2 if config["max_position_embeddings"] % 8 == 2 else 0
    except OSError, KeyError, ValueError:
        raise LgfrError(
            f"'{name}' has no config.json of a BERT-family model. Give --encoder a hub name, "
            "or a folder written by Transformers' save_pretrained."
        ) from None
    return depth, width, config["max_position_embeddings"] - reserved


def _hash_files(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in encoder_files(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
