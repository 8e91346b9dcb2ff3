"""lgfr: raw product reviews in, a registered rating model out.

Each function takes its command's flags as keywords, and returns what `--json` prints.
"""

from typing import Any

from lgfr.commands import COMMANDS, PathLike
from lgfr.errors import LgfrError

__version__ = "0.2.0"
__all__ = [
    "LgfrError",
    "clean",
    "compare",
    "download",
    "embed",
    "evaluate",
    "explain",
    "generate",
    "predict",
    "preprocess",
    "recommend",
    "report",
    "run",
    "status",
    "study",
    "train",
    "tune",
]

Result = dict[str, Any]


def run(*inputs: PathLike, config: PathLike | None = None, **settings: Any) -> Result:
    """Preprocess, embed, train and evaluate, skipping what is up to date."""
    return COMMANDS["run"].call(inputs, settings, config)


def preprocess(*inputs: PathLike, config: PathLike | None = None, **settings: Any) -> Result:
    """Clean, filter and split review files into the workspace's Delta tables."""
    return COMMANDS["preprocess"].call(inputs, settings, config)


def embed(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Compute the features that a model reads and the workspace lacks."""
    return COMMANDS["embed"].call((), settings, config)


def train(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Train a model on the current snapshot and register it."""
    return COMMANDS["train"].call((), settings, config)


def evaluate(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Score a registered model on the held-out rows of its own snapshot."""
    return COMMANDS["evaluate"].call((), settings, config)


def predict(*inputs: PathLike, config: PathLike | None = None, **settings: Any) -> Result:
    """Score every row of files or tables with a registered model, into `output`."""
    return COMMANDS["predict"].call(inputs, settings, config)


def recommend(*, config: PathLike | None = None, **settings: Any) -> Result:
    """The best unseen items for `user`, or for all users."""
    return COMMANDS["recommend"].call((), settings, config)


def explain(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Why `user`'s review of `item` got its rating, or why `item` suits `user`."""
    return COMMANDS["explain"].call((), settings, config)


def compare(*models: PathLike, config: PathLike | None = None, **settings: Any) -> Result:
    """Train models, each a name or a config file, under several seeds; and rank them."""
    return COMMANDS["compare"].call(models, settings, config)


def study(*names: str, config: PathLike | None = None, **settings: Any) -> Result:
    """Run the paper's experiments, and ours."""
    return COMMANDS["study"].call(names, settings, config)


def tune(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Search a model's settings on validation rows, and write the best as a config file."""
    return COMMANDS["tune"].call((), settings, config)


def report(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Write the data's and the studies' results as one page."""
    return COMMANDS["report"].call((), settings, config)


def download(*categories: str, config: PathLike | None = None, **settings: Any) -> Result:
    """Fetch categories of Amazon 2023, with their metadata."""
    return COMMANDS["download"].call(categories, settings, config)


def status(*, config: PathLike | None = None, **settings: Any) -> Result:
    """What the workspace holds."""
    return COMMANDS["status"].call((), settings, config)


def clean(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Free the old table versions and exports that no registered model needs."""
    return COMMANDS["clean"].call((), settings, config)


def generate(*, config: PathLike | None = None, **settings: Any) -> Result:
    """Write made-up reviews in Amazon 2023's format."""
    return COMMANDS["generate"].call((), settings, config)
