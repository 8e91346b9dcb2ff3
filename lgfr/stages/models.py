"""List the models, or one model's settings."""

from typing import Any

import msgspec

from lgfr.models import registry
from lgfr.settings import ListSettings, description


def models(values: dict[str, Any]) -> dict[str, Any]:
    chosen = ListSettings.of(values).model
    entries = [registry.find(chosen)] if chosen else registry.MODELS
    listed: list[dict[str, Any]] = [
        {key: value for key, value in entry._asdict().items() if key != "path"} for entry in entries
    ]
    if chosen:
        model = entries[0].load()
        listed[0]["settings"] = [
            {
                "name": field.name,
                "default": model.defaults.get(field.name, field.default),
                "paper": model.paper.get(field.name),
                "about": description(field),
            }
            for group in model.settings_groups
            for field in msgspec.structs.fields(group)
        ]
    return {"models": listed}
