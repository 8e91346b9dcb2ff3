"""Fetch categories of Amazon Reviews 2023 (Hou et al.) from their publishers' data set."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.settings import DownloadSettings

_REPOSITORY = "McAuley-Lab/Amazon-Reviews-2023"
_REVIEWS, _METADATA = "raw/review_categories", "raw/meta_categories"


def download(categories: Sequence[str], values: dict[str, Any]) -> dict[str, Any]:
    folder, hub = Path(DownloadSettings.of(values).output).resolve(), HfApi()
    try:
        listed = hub.list_repo_tree(_REPOSITORY, _REVIEWS, repo_type="dataset")
        known = {_simplified(Path(file.path).stem): Path(file.path).stem for file in listed}
        fetched = []
        for name in [_find(category, known) for category in categories]:
            note(f"Fetching {name}")
            reviews, metadata = (
                hub.hf_hub_download(_REPOSITORY, file, repo_type="dataset", local_dir=folder)
                for file in (f"{_REVIEWS}/{name}.jsonl", f"{_METADATA}/meta_{name}.jsonl")
            )
            fetched.append({"category": name, "reviews": reviews, "metadata": metadata})
    except (errors.HTTPError, errors.EntryNotFoundError, ConnectionError) as error:
        raise LgfrError(
            f"Cannot fetch {_REPOSITORY} from the Hugging Face hub "
            f"({str(error).strip().partition(chr(10))[0]}). Check the network and HF_ENDPOINT."
        ) from None
    return {"categories": fetched}


def _find(category: str, known: dict[str, str]) -> str:
    if (wanted := _simplified(category)) in known:
        return known[wanted]
    close = [known[name] for name in difflib.get_close_matches(wanted, known, n=1)]
    remedy = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known.values())}."
    raise LgfrError(f"Amazon 2023 has no category '{category}'. {remedy}")


def _simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.replace("&", "and")).lower()
