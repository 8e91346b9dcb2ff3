"""What a whole run listens on, prints and stores."""

import time
from contextlib import suppress

import psutil

from tests.helpers import as_flags, contents, start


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
