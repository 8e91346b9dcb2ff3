"""List the models, or one model's settings."""

from __future__ import annotations

from typing import Any

import msgspec

from lgfr.models import registry
from lgfr.settings import ListSettings, description


def models(values: dict[str, Any]) -> dict[str, Any]:
    chosen = ListSettings.of(values).model
    entries = [registry.find(chosen)] if chosen else registry.MODELS
    listed: list[dict[str, Any]] = [
        {"name": e.name, "family": e.family, "reads": e.reads, "summary": e.summary}
        for e in entries
    ]
    if chosen:
        listed[0]["settings"] = [
            {"name": field.name, "default": field.default, "about": description(field)}
            for group in entries[0].load().settings_groups
            for field in msgspec.structs.fields(group)
        ]
    return {"models": listed}
