"""The `lgfr` command. The scripts in jobs/ are this with the stage filled in."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout
from typing import Any, Literal, get_args, get_origin

import msgspec

from lgfr import __version__
from lgfr.commands import COMMANDS, Command
from lgfr.errors import LgfrError
from lgfr.settings import PresetSettings, description, flag, plain_type

_MODEL_FLAGS = (
    "A model's own settings are flags too, such as --encoder NAME or --epochs 5; "
    "`lgfr models --model NAME` lists them."
)


def main(stage: str | None = None, arguments: list[str] | None = None) -> None:
    arguments = [*filter(None, [stage]), *(sys.argv[1:] if arguments is None else arguments)]
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        from lgfr.spark import JvmStderr

        sys.stderr = JvmStderr()
    try:
        command, given = _parse(arguments)
        as_json, config = given.pop("json", False), given.pop("config", None)
        with redirect_stdout(sys.stderr):  # whatever a library prints is not our result
            result = command.call(given.pop("inputs", ()), given, config)
    except LgfrError as error:
        sys.exit(f"lgfr: {error}")
    except KeyboardInterrupt:
        print("lgfr: Interrupted. The same command carries on.", file=sys.stderr)
        sys.exit(130)
    if result is not None and as_json:
        print(json.dumps(result))
    elif result is not None:
        from lgfr.presentation import show

        show(command.name, result)


def _parse(arguments: list[str]) -> tuple[Command, dict[str, Any]]:
    about = "Raw product reviews in, a registered rating model out."
    parser = argparse.ArgumentParser("lgfr", description=about)
    parser.add_argument("--version", action="version", version=f"lgfr {__version__}")
    stages = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {name: _add_command(stages, command) for name, command in COMMANDS.items()}
    if not arguments or arguments[0] not in COMMANDS:
        parser.parse_args(arguments or ["--help"])
    command, parser = COMMANDS[arguments[0]], parsers[arguments[0]]
    # Which flags there are depends on the model, so those that we do not know yet are added here,
    # and checked with the model's settings.
    for extra in dict.fromkeys(word.partition("=")[0] for word in arguments[1:]):
        if extra.startswith("--") and extra != "--" and extra not in parser._option_string_actions:
            parser.add_argument(extra, nargs="?", const="true", help=argparse.SUPPRESS)
    return command, vars(parser.parse_intermixed_args(arguments[1:]))


def _add_command(stages: Any, command: Command) -> argparse.ArgumentParser:
    parser = stages.add_parser(
        command.name,
        help=command.summary,
        description=f"{command.summary[0].upper()}{command.summary[1:]}.",
        epilog=_MODEL_FLAGS if PresetSettings in command.groups else None,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    if command.inputs:
        parser.add_argument("inputs", nargs="+", metavar=command.inputs[0], help=command.inputs[1])
    for field in (field for group in command.groups for field in msgspec.structs.fields(group)):
        kind, text = plain_type(field), description(field).replace("%", "%%")
        if kind is bool:
            parser.add_argument(flag(field.name), action=argparse.BooleanOptionalAction, help=text)
            continue
        text += "" if field.default in (None, "") else f" (default {field.default})"
        shown = "|".join(get_args(kind)) if get_origin(kind) is Literal else None
        parser.add_argument(
            flag(field.name), metavar=shown or field.name.split("_")[-1].upper(), help=text
        )
    parser.add_argument("--config", metavar="FILE", help="settings in YAML; flags win")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
