"""What lgfr must not reveal or run."""

import json
import shutil

import pytest

import lgfr
from lgfr.features.encoder import Encoder
from tests.helpers import execute, free_port


@pytest.mark.parametrize(
    "uri", ["s3a://key:hush/hush@bucket/w", "http://127.0.0.1:1/r.csv?sig=hush"]
)
def test_a_uri_with_a_secret_is_refused_without_repeating_it(uri, tmp_path):
    for call in (
        lambda: lgfr.status(workspace=uri),
        lambda: lgfr.preprocess(uri, workspace=tmp_path),
    ):
        with pytest.raises(lgfr.LgfrError, match="holds a secret") as error:
            call()
        assert "hush" not in str(error.value)


def test_a_tracking_servers_password_stays_out_of_the_error(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hush@127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    done = execute("lgfr", "status", "--workspace", workspace, check=False)
    assert "MLFLOW_TRACKING_URI" in done.stderr
    assert "hush" not in done.stderr and "Traceback" not in done.stderr


def test_an_encoders_own_code_is_never_run(tiny_encoder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "custom",
        "auto_map": {"AutoConfig": "custom.C", "AutoModel": "custom.M"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    with pytest.raises(lgfr.LgfrError, match="never runs"):
        Encoder.load(encoder=str(folder))
    assert not (tmp_path / "ran").exists()
