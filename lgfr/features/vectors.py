"""A review as the encoder's vector."""

import json
import shutil
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.features.base import Feature, as_bytes
from lgfr.features.recipe import VECTOR_DTYPE, Recipe, encoder_files
from lgfr.workspace import Snapshot, Workspace, write_atomically

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Vectors(Feature):
    """A batch is a float16 matrix. An empty text's row is NaN, which models take as neutral."""

    recipe: Recipe
    packages = ("torch", "transformers", "tokenizers", "huggingface-hub")

    @property
    def key(self) -> str:
        return self.recipe.key

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        from lgfr.features.vector_store import encode_missing

        if (texts := self._texts_if_complete(workspace)) is not None:
            return {"encoded": 0, "reused": texts}
        encoded, reused = encode_missing(workspace, snapshot, self.recipe)
        complete = {"table": workspace.features.id(), "texts": encoded + reused}
        write_atomically(self.file(".complete"), json.dumps(complete).encode())
        return {"encoded": encoded, "reused": reused}

    def require(self, workspace: Workspace, snapshot: Snapshot) -> None:
        from lgfr.features.vector_store import lacks_any

        if self._texts_if_complete(workspace) is None and lacks_any(
            workspace, snapshot, self.recipe
        ):
            raise LgfrError(
                f"Some reviews in {workspace} have no vector from {self.recipe.encoder} with these "
                f"settings. Run `lgfr embed --workspace {workspace}` first, with the same --model "
                "and encoder settings as here."
            )

    def attach(self, reviews: DataFrame, workspace: Workspace) -> DataFrame:
        from lgfr.features.vector_store import with_vectors

        return with_vectors(reviews, workspace, self.recipe, self.name)

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        if self.name in rows.schema.names:
            vectors = rows[self.name]
        else:
            from lgfr.features.encoder import shared_encoder

            encoder = shared_encoder(self.recipe)
            vectors = vectors_as_bytes(encoder.encode(rows["text"].to_pylist()))
        if vectors.null_count:
            raise LgfrError(
                "Rows were deleted from the features table. Delete that table's folder and run "
                "`lgfr embed` again."
            )
        neutral = np.full(self.recipe.size, np.nan, VECTOR_DTYPE).tobytes()
        return pc.if_else(pc.equal(rows["text"], ""), neutral, vectors)

    def arrays(self, values: np.ndarray) -> np.ndarray:
        return np.frombuffer(b"".join(values), VECTOR_DTYPE).reshape(-1, self.recipe.size)

    def copied_to(self, folder: UPath) -> Self:
        """A hub model is pinned by its revision; a local one has to travel along."""
        folder.mkdir(parents=True)
        if self.recipe.is_local:
            for file in encoder_files(self.recipe.folder()):
                shutil.copyfile(file, folder.path + f"/{file.name}")
        return self.moved_to(folder)

    def moved_to(self, folder: UPath) -> Self:
        encoder = str(folder) if self.recipe.is_local else self.recipe.encoder
        recipe = msgspec.structs.replace(self.recipe, encoder=encoder)
        return msgspec.structs.replace(self, folder=str(folder), recipe=recipe)

    def _texts_if_complete(self, workspace: Workspace) -> int | None:
        marker = self.file(".complete")
        if marker.exists() and workspace.features.version() is not None:
            complete = json.loads(marker.read_bytes())
            if complete["table"] == workspace.features.id():
                return complete["texts"]
        return None


def vectors_as_bytes(vectors: np.ndarray) -> pa.Array:
    return as_bytes(vectors.ravel(), np.arange(len(vectors) + 1) * vectors.shape[1])
