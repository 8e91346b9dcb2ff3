"""The MLflow model: how a trained model is packaged with our code, and loaded again."""

from __future__ import annotations

import importlib.metadata
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from upath import UPath

from lgfr.models import registry
from lgfr.models.base import Weights
from lgfr.models.blueprint import Blueprint
from lgfr.serving.scorer import Scorer

_DATA = "lgfr-model"
_PACKAGES = ("mlflow", "numpy", "pandas", "pyarrow", "msgspec", "universal-pathlib", "xxhash")
_EXAMPLE = {"user_id": "U1", "item_id": "I1", "text": "Sturdy, and it stays in tune for weeks."}


class RatingModel:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        columns = {
            name: pa.array(model_input[name].astype("string"), pa.string()) for name in model_input
        }
        return self.scorer.score_raw(columns).to_pandas().set_axis(model_input.index)


def _load_pyfunc(data_path: str) -> RatingModel:
    """MLflow's entry point."""
    return RatingModel(Scorer(UPath(data_path).resolve()))


def package(blueprint: Blueprint, weights: Weights, destination: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    reads = registry.find(blueprint.name).reads
    inputs = [name for name in _EXAMPLE if name != "text" or reads == "review"]
    flags = [ColSpec("boolean", name) for name in ("unknown_user", "unknown_item", "empty_text")]
    with tempfile.TemporaryDirectory() as staging:
        blueprint.save(UPath(staging) / _DATA, weights)
        mlflow.pyfunc.save_model(
            str(destination),
            loader_module=__name__,
            data_path=f"{staging}/{_DATA}",
            code_paths=[str(Path(__file__).parents[1])],
            signature=ModelSignature(
                Schema([ColSpec("string", name) for name in inputs]),
                Schema([ColSpec("double", "prediction"), *flags]),
            ),
            input_example=pd.DataFrame([_EXAMPLE])[inputs],
            pip_requirements=[_pin(name) for name in sorted({*_PACKAGES, *blueprint.packages()})],
            metadata={"model": blueprint.name, "reads": reads, "snapshot": blueprint.snapshot},
        )


def data_folder(model_folder: UPath) -> UPath:
    return model_folder / "data" / _DATA


def _pin(name: str) -> str:
    """The installed version, less any "+cpu", which the package index does not know."""
    for candidate in (f"{name}-cpu", name):
        for found in importlib.metadata.distributions(name=candidate):
            return f"{candidate}=={found.version.partition('+')[0]}"
    return name
