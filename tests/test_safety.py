"""What lgfr must not reveal, run or listen on."""

import json
import shutil
import time
from contextlib import suppress

import psutil
import pytest

import lgfr
from lgfr.features.encoder import Encoder
from tests.helpers import as_flags, contents, execute, free_port, start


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


def test_a_run_listens_only_on_loopback_and_stores_no_secret(
    review_file, quick, tmp_path, monkeypatch
):
    for variable in ("AWS_SECRET_ACCESS_KEY", "HF_TOKEN", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(variable, "hush-hush")
    sockets, flags = set(), [*as_flags(quick), "--workers=2", "--workspace", tmp_path]
    with start("lgfr", "run", review_file, *flags) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                for process in [root := psutil.Process(run.pid), *root.children(recursive=True)]:
                    sockets |= {
                        (process.name(), c.laddr.ip, "lgfr.training.worker" in process.cmdline())
                        for c in process.net_connections()
                        if c.laddr  # Gloo listens only for a moment, but its connections stay
                    }
            time.sleep(0.3)
        printed = "".join(run.communicate())
    assert run.returncode == 0, printed
    assert any(is_worker for *_, is_worker in sockets) and any(n == "java" for n, *_ in sockets)
    assert {address for _, address, _ in sockets} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any(
        b"hush-hush" in (data or b"") for data in [printed.encode(), *contents(tmp_path).values()]
    )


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
