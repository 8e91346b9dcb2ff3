"""Every setting, defined once for the command line, config files and Python calls."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import msgspec
import xxhash
from msgspec import Meta

from lgfr.errors import LgfrError

Count = Annotated[int, Meta(ge=1)]
Sizes = tuple[Count, ...]
Roles = str | dict[str, str]
MOST_RECOMMENDATIONS = 1000
_REGISTERED = "a registered name (its champion) or a models:/ URI"
_OUTPUT = "a new NAME.csv, NAME.jsonl or NAME.parquet; any other name is a Delta table"


def about(
    description: str, tries: tuple[Any, ...] = (), times: tuple[float, ...] = (), **limits: Any
) -> Meta:
    """A setting's help text and its limits (`ge`, `gt`, `le`, `lt`, `pattern`).

    `lgfr tune` tries the values in `tries`, or the default multiplied by each of `times`.
    """
    return Meta(description=description, extra={"tries": tries, "times": times}, **limits)


Top = Annotated[int, about("how many items per user", ge=1, le=MOST_RECOMMENDATIONS)]


class Settings(msgspec.Struct):
    """A group of settings. A name means the same in every group that has it."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Pick this group's settings out of `values`, which may be typed or text."""
        picked = {
            field.name: _convert(field, values[field.name])
            for field in msgspec.structs.fields(cls)
            if values.get(field.name) is not None
        }
        return cls(**picked)

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class WorkspaceSettings(Settings):
    workspace: Annotated[str, about("a folder, or a URI that Spark can write")] = "workspace"


class FileSettings(Settings):
    columns: Annotated[
        Roles, about("which column is which: user=…,item=…,rating=…,text=…,time=…")
    ] = ""
    encoding: Annotated[str, about("the files' text encoding")] = "utf-8"


class ReadSettings(FileSettings):
    rating_scale: Annotated[str, about("lowest and highest rating, such as 1-5")] = ""
    date_order: Annotated[Literal["auto", "dmy", "mdy"], about("how to read 01/02/2024")] = "auto"


class FilterSettings(Settings):
    min_user_reviews: Annotated[int, about("drop users with fewer reviews", ge=1)] = 5
    min_item_reviews: Annotated[int, about("drop items with fewer reviews", ge=1)] = 1
    min_words: Annotated[int, about("drop reviews with fewer words", ge=0)] = 5
    with_title: Annotated[bool, about("put each review's title before its text")] = False
    split: Annotated[Literal["random", "time"], about("order of a user's reviews")] = "random"
    split_seed: Annotated[int, about("seed of the random split", ge=0, lt=2**31)] = 0


class AppendSettings(Settings):
    append: Annotated[bool, about("add these files to those that the workspace holds")] = False


class ModelChoice(Settings):
    model: Annotated[str, about("which model; `lgfr models` lists them")] = "lgfr"


class PresetSettings(Settings):
    preset: Annotated[
        Literal["default", "paper"], about("start from our settings, or from the published ones")
    ] = "default"


class SeedSettings(Settings):
    seed: Annotated[int, about("seed of training, never of the split", ge=0, lt=2**31)] = 0


class WorkerSettings(SeedSettings):
    workers: Annotated[Count | None, about("Horovod workers (default 1)")] = None


class TrainSettings(WorkerSettings):
    register_as: Annotated[str, about("name in the registry", pattern=r"^[\w.-]*$")] = ""
    promote: Annotated[bool, about("make this version the champion in any case")] = False


class RefitSettings(Settings):
    refit: Annotated[bool, about("train on all rows, for the epochs that validation chose")] = False


class EvaluateSettings(Settings):
    model: Annotated[str, about(_REGISTERED)] = "lgfr"
    output: Annotated[str, about("also write the scored rows here, as Parquet")] = ""


class RankingSettings(Settings):
    ranking: Annotated[bool, about("also rank all items, if the model can")] = True
    top: Top = 10
    relevant_rating: Annotated[
        float | None, about("lowest rating of a relevant item (default 80% of the scale's top)")
    ] = None
    neutral_rating: Annotated[
        float | None, about("the half-life score counts stars above it (default the median)")
    ] = None
    half_life: Annotated[float, about("the rank that counts half in that score", gt=1)] = 5.0
    clicks: Annotated[str, about("a log of items shown: user, item, clicked")] = ""
    click_columns: Annotated[Roles, about("the log's columns: user=…,item=…,clicked=…")] = ""


class MetadataSettings(Settings):
    items: Annotated[str, about("a file of the items' titles and categories")] = ""
    item_columns: Annotated[Roles, about("that file's columns: item=…,title=…,category=…")] = ""


class PredictSettings(Settings):
    model: Annotated[str, about(_REGISTERED)] = "lgfr"
    output: Annotated[str, about(_OUTPUT)] = ""


class SuppliedSettings(Settings):
    reviews: Annotated[str, about("a file of a few more reviews, by new users or of new items")] = (
        ""
    )


class RecommendSettings(Settings):
    model: Annotated[str, about(_REGISTERED)] = "lgfr-rec"
    user: Annotated[str | None, about("one user's id (default all users)")] = None
    top: Top = 10
    unseen_in: Annotated[
        Literal["all", "train"], about("leave out all reviewed items, or only training ones")
    ] = "all"
    output: Annotated[str, about(_OUTPUT)] = ""


class ExplainSettings(Settings):
    model: Annotated[str, about(f"{_REGISTERED} (default lgfr for a review, else lgfr-rec)")] = ""
    user: Annotated[str, about("the user's id")] = ""
    item: Annotated[str, about("the item's id")] = ""
    text: Annotated[str | None, about("the review (default the one in the workspace)")] = None
    output: Annotated[str, about("also write a page to this new .html file")] = ""


class CompareSettings(WorkerSettings):
    repeats: Annotated[int, about("how many seeds, counted up from --seed", ge=1, le=100)] = 5
    output: Annotated[str, about("also write the tables to a new .md, .csv or .tex file")] = ""


class TransferSettings(Settings):
    source: Annotated[str, about("for `transfer`: the workspace whose model is scored here")] = ""
    source_model: Annotated[str, about(f"that model: {_REGISTERED}")] = "lgfr"


class TuneSettings(WorkerSettings):
    search: Annotated[
        Literal["grid", "optuna"], about("one setting at a time, or all at once with Optuna")
    ] = "grid"
    trials: Annotated[int, about("how many combinations Optuna tries", ge=1)] = 30
    output: Annotated[str, about("the new config file (default MODEL-tuned.yaml)")] = ""


class ReportSettings(Settings):
    output: Annotated[
        str, about("a new .html file (default the workspace's results/report.html)")
    ] = ""
    tables: Annotated[str, about("also write each table to this new folder, in three formats")] = ""


class DownloadSettings(Settings):
    output: Annotated[str, about("the folder to fetch into")] = "amazon-2023"


class SetupSettings(Settings):
    s3: Annotated[bool, about("also fetch Hadoop's connector for s3a:// (700 MB)")] = False


class ListSettings(Settings):
    model: Annotated[str, about("list this model's settings")] = ""


class GenerateSettings(Settings):
    rows: Annotated[int, about("how many reviews", ge=1)] = 10_000
    users: Annotated[Count | None, about("how many users (default rows / 8)")] = None
    items: Annotated[Count | None, about("how many items (default rows / 20 + 300)")] = None
    user_skew: Annotated[float, about("0 makes all users equally active", ge=0, le=5)] = 0.8
    words: Annotated[int, about("mean length of a review", ge=1, le=5000)] = 45
    seed: Annotated[int, about("the same seed gives the same file", ge=0)] = 0
    output: Annotated[str, about("a .jsonl or .jsonl.gz file")] = "generated.jsonl"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def refuse_unknown(names: Iterable[str], groups: Iterable[type[Settings]]) -> None:
    """Reads no more of `groups` than it must, since listing a model's imports the model."""
    unknown, known, groups = list(names), set[str](), iter(groups)
    while unknown and (group := next(groups, None)):
        known.update(group.__struct_fields__)
        unknown = [name for name in unknown if name not in known]
    if unknown:
        close = difflib.get_close_matches(unknown[0], sorted(known), n=1)
        remedy = f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(sorted(known))}."
        raise LgfrError(f"Unknown setting '{unknown[0]}'. {remedy}")


def read_config(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    if path is None:
        return {}
    import yaml

    try:
        with open(path, "rb") as file:
            # Scalars stay text, as on the command line: YAML would turn `no` and `007` into others.
            values = yaml.load(file, yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise LgfrError(f"Cannot read the config file {path}: {error}") from None
    if not isinstance(values, dict):
        raise LgfrError(f"{path} must hold `setting: value` lines, such as `min_words: 3`.")
    return {name.replace("-", "_"): value for name, value in values.items()}


def fingerprint(*parts: Any) -> str:
    """A short, stable name for whatever was made from these parts."""
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(parts, order="sorted"))


def plain_type(field: msgspec.structs.FieldInfo) -> Any:
    return get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type


def description(field: msgspec.structs.FieldInfo) -> str:
    return get_args(field.type)[1].description


def candidates(field: msgspec.structs.FieldInfo, default: Any) -> list[Any]:
    """The values that `lgfr tune` tries."""
    extra = get_args(field.type)[1].extra
    return [*extra["tries"], *(float(f"{default * by:.3g}") for by in extra["times"] if default)]


def _convert(field: msgspec.structs.FieldInfo, given: Any) -> Any:
    kind, value = plain_type(field), given
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if field.name in ("user", "item") and isinstance(value, Integral):
        value = str(value)
    if get_origin(kind) is tuple and isinstance(value, str | int):
        value = re.findall(r"[^,\s]+", str(value))
    try:
        return msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError as error:
        choices = get_origin(kind) is Literal
        remedy = f"Choose from {', '.join(get_args(kind))}" if choices else error
        raise LgfrError(f"{flag(field.name)} cannot be {given!r}. {remedy}.") from None
