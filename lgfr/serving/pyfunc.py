"""The MLflow model: how a trained model is packaged with our code, and loaded again."""

import importlib.metadata
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from upath import UPath

from lgfr.data.values import parse_ids
from lgfr.errors import LgfrError
from lgfr.models.base import Weights
from lgfr.models.blueprint import Blueprint
from lgfr.serving.history import History
from lgfr.serving.recommender import Recommender
from lgfr.serving.requests import MOST_LISTED, Request
from lgfr.serving.scorer import Scorer, scores_of
from lgfr.settings import RecommendSettings

_DATA = "lgfr-model"
_PACKAGES = (
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "msgspec",
    "universal-pathlib",
    "xxhash",
)
_EXAMPLE = {"user_id": "U1", "item_id": "I1", "text": "Sturdy, and it stays in tune for weeks."}


class RatingModel:
    """Rows with an item get a rating; rows without one get that user's best items."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        # All work runs on one thread. A request already fills the cores, the tokeniser may not be
        # shared, and PyTorch would start a pool for each calling thread, which slows them all.
        self._thread = ThreadPoolExecutor(1)

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        try:
            answer = self._thread.submit(self._answer, Request(model_input), params or {}).result()
        except LgfrError as error:  # MLflow's server hides the cause of any other kind
            raise MlflowException.invalid_parameter_value(str(error)) from None
        columns = {name: answer[name].to_numpy() for name in answer.column_names}
        return pd.DataFrame(columns, model_input.index if "item_id" in model_input else None)

    def _answer(self, request: Request, params: dict[str, Any]) -> pa.Table:
        reviews = self.scorer.encode_supplied(request.reviews) if request.reviews else None
        scorer = self.scorer.knowing(reviews)
        if "item_id" in request.columns:
            return scorer.score_raw(request.columns)
        settings, users = RecommendSettings.of(params), parse_ids(request.columns["user_id"])
        request.limit(request.size * settings.top, MOST_LISTED, "items to list")
        return Recommender(scorer, settings.unseen_in).recommend(users, settings.top)


def _load_pyfunc(data_path: str) -> RatingModel:
    """MLflow's entry point."""
    model = RatingModel(Scorer(UPath(data_path).resolve()))
    model.predict(pd.DataFrame([_EXAMPLE]))  # so that no request waits for the encoder to load
    return model


def package(
    blueprint: Blueprint, weights: Weights, history: History | None, destination: Path
) -> None:
    import mlflow.pyfunc

    reads = blueprint.reads
    example = {
        name: [text] for name, text in _EXAMPLE.items() if name != "text" or reads == "review"
    }
    with tempfile.TemporaryDirectory() as staging:
        blueprint.save(UPath(staging) / _DATA, weights)
        if history:
            history.save(UPath(staging) / _DATA)
        mlflow.pyfunc.save_model(
            str(destination),
            loader_module=__name__,
            data_path=f"{staging}/{_DATA}",
            code_paths=[str(Path(__file__).parents[1])],
            signature=_signature(blueprint),
            input_example=pd.DataFrame(example),
            pip_requirements=[_pin(name) for name in sorted({*_PACKAGES, *blueprint.packages()})],
            metadata={"model": blueprint.name, "reads": reads, "snapshot": blueprint.snapshot},
        )


def _signature(blueprint: Blueprint) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    kinds = {pa.bool_(): "boolean", pa.float64(): "double"}
    outputs = Schema([ColSpec(kinds[field.type], field.name) for field in scores_of(blueprint)])
    if blueprint.reads == "review":
        return ModelSignature(Schema([ColSpec("string", name) for name in _EXAMPLE]), outputs)
    inputs = [
        ColSpec("string", "user_id"),
        ColSpec("string", "item_id", required=False),
        ColSpec(AnyType(), "reviews", required=False),  # `Request` checks it, with plainer errors
    ]
    defaults = RecommendSettings()
    params = [
        ParamSpec("top", "long", defaults.top),
        ParamSpec("unseen_in", "string", defaults.unseen_in),
    ]
    return ModelSignature(Schema(inputs), outputs, ParamSchema(params))


def data_folder(model_folder: UPath) -> UPath:
    return model_folder / "data" / _DATA


def _pin(name: str) -> str:
    """The installed version, less any "+cpu", which the package index does not know."""
    for candidate in (f"{name}-cpu", name):
        for found in importlib.metadata.distributions(name=candidate):
            return f"{candidate}=={found.version.partition('+')[0]}"
    return name
