"""The one exception that users are meant to see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_EXTRAS = {
    **dict.fromkeys(("torch", "transformers"), "encode"),
    **dict.fromkeys(("matplotlib", "numba", "optuna", "textblob"), "train"),
    **dict.fromkeys(
        ("keras", "mlflow", "petastorm", "psutil", "scipy", "sklearn", "tensorflow"), "train"
    ),
}


class LgfrError(Exception):
    """A mistake or failure whose message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class Diverged(LgfrError):
    """Training reached numbers that are not finite. A search goes on with other settings."""


def without_secrets(text: str) -> str:
    """Hide the passwords and the query values of any URIs in the text."""
    text = re.sub(r"(://[^/\s:@]*:)(?!\d+/)\S*?@", r"\1***@", text)
    return re.sub(r"(://[^\s?]*\?[\w.-]+=)[^\s'\"]*", r"\1***", text)


def message_in(trace: str) -> str | None:
    """The plain message for a failure that came as a stack trace from a task or a worker."""
    if match := re.search(r"lgfr\.errors\.\w+: (.+)", trace):
        return match[1]
    if re.search("No space left on device|Disk quota exceeded|database or disk is full", trace):
        return "The disk is full. Free some space, and the same command carries on."
    if (match := re.search(r"No module named '(\w+)'", trace)) and match[1] in _EXTRAS:
        return f"This needs {match[1]}. Install lgfr with its '{_EXTRAS[match[1]]}' extra."
    return None


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except LgfrError:
        raise
    except Exception as error:
        if message := message_in(str(error)):
            raise LgfrError(message) from None
        if type(error).__module__.startswith(("mlflow", "sqlalchemy")):
            raise LgfrError(
                f"MLflow failed: {error}. Check MLFLOW_TRACKING_URI and its server."
            ) from None
        if isinstance(error, OSError) and error.filename:
            raise LgfrError(f"Cannot use {error.filename}: {error.strerror}.") from None
        raise
