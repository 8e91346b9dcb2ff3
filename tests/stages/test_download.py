"""Against a stand-in for the hub, with the publishers' layout."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.helpers import execute

DATA_SET = "datasets/McAuley-Lab/Amazon-Reviews-2023"
FILES = {
    "raw/review_categories/Video_Games.jsonl": b'{"rating": 5.0}\n',
    "raw/meta_categories/meta_Video_Games.jsonl": b'{"title": "A game"}\n',
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = unquote(self.path).partition("?")[0]
        body = FILES.get(path.removeprefix(f"/{DATA_SET}/resolve/main/"))
        if path == f"/api/{DATA_SET}/tree/main/raw/review_categories":
            body = json.dumps(
                [{"type": "file", "path": next(iter(FILES)), "size": 16, "oid": "0"}]
            ).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture(scope="module")
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def download(address, category, folder):
    environment = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{address}",
        "HF_HOME": str(folder / "hf"),
    }
    return execute("lgfr", "download", category, "--json", env=environment, cwd=folder, check=False)


def test_fetches_the_reviews_and_the_metadata(hub, tmp_path):
    (fetched,) = json.loads(download(hub, "video games", tmp_path).stdout)["categories"]
    assert [Path(fetched[kind]).read_bytes() for kind in ("reviews", "metadata")] == [
        *FILES.values()
    ]
    assert fetched["reviews"] == str(tmp_path / "amazon-2023" / next(iter(FILES)))


def test_a_misspelt_category_and_a_wrong_hub_are_named(hub, tmp_path):
    assert "Did you mean Video_Games?" in download(hub, "Video_Gamez", tmp_path).stderr
    assert download(f"{hub}/elsewhere", "Video_Games", tmp_path).stderr.startswith(
        "lgfr: Cannot fetch"
    )
