import json

import pytest

from lgfr.cli import main
from tests.helpers import execute

LOADED = """
import contextlib, sys, lgfr.cli
for arguments in (["--help"], ["run", "--help"], ["models"]):
    with contextlib.suppress(SystemExit):
        lgfr.cli.main(arguments=arguments)
print({"pyspark", "tensorflow", "torch", "mlflow", "numpy"} & set(sys.modules))
"""


def test_help_and_models_load_nothing_heavy():
    assert execute("python", "-c", LOADED).stdout.splitlines()[-1] == "set()"


def test_models_as_json(capsys):
    main("models", ["--json"])
    listed = {
        m["name"]: (m["family"], m["reads"]) for m in json.loads(capsys.readouterr().out)["models"]
    }
    assert listed == listed | {"lgfr": ("fusion", "review"), "bias": ("ratings", "ids")}


def test_a_models_settings_are_listed(capsys):
    main("models", ["--model", "lgfr"])
    assert "--filter-widths 3,4,5" in " ".join(capsys.readouterr().out.split())


def test_the_closing_table_has_the_baseline(finished, capsys):
    main("evaluate", ["--workspace", str(finished[0])])
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert f"{finished[1]['metrics']['test']['rmse']:.4f}" in rows["lgfr"]
    assert f"{finished[1]['baseline']['metrics']['test']['rmse']:.4f}" in rows["bias"]


def test_a_mistake_is_one_line_without_a_stack_trace(tmp_path):
    done = execute("lgfr", "preprocess", "absent.json", "--json", check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "lgfr: There is no file at absent.json. Check the path.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("preprocess x --min-word 3", "Did you mean 'min_words'"),
        ("preprocess x --min-words=-1", "--min-words cannot be '-1'"),
        ("preprocess x --rating-scale 5", "Write LOW-HIGH"),
        ("train --model lgrf", "Did you mean 'lgfr'"),
        ("train --model bias --epochs 3", "Unknown setting 'epochs'"),
        ("train --epochs many", "--epochs cannot be 'many'"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(arguments=arguments.split())


def test_flags_win_over_the_config_and_a_misspelt_key_is_an_error(tmp_path):
    config, output = tmp_path / "lgfr.yaml", tmp_path / "r.jsonl"
    config.write_text(f"rows: 9\noutput: {output}\nlearning-rate: 1e-4  # another stage's\n")
    main("generate", ["--config", str(config), "--rows", "4"])
    assert len(output.read_text().splitlines()) == 4
    config.write_text("row: 9\n")
    with pytest.raises(SystemExit, match="Unknown setting 'row'"):
        main("generate", ["--config", str(config)])
