"""Write a file of made-up reviews."""

import uuid
from typing import Any

from lgfr.data.generate import generate_lines
from lgfr.data.output import new_path
from lgfr.settings import GenerateSettings


def generate(values: dict[str, Any]) -> dict[str, Any]:
    settings = GenerateSettings.of(values)
    output = new_path(settings.output)
    output.parent.mkdir(parents=True, exist_ok=True)
    draft = output.with_name(f".{uuid.uuid4().hex}-{output.name}")
    try:
        with draft.fs.open(draft.path, "wb", compression="infer") as file:
            for block in generate_lines(settings):
                file.write(block)
        draft.fs.mv(draft.path, output.path)
    finally:
        draft.unlink(missing_ok=True)
    return {"output": str(output), "rows": settings.rows}
