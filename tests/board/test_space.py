import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import packages_distributions, requires

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from darija_board.space import assemble
from helpers import cli


@pytest.fixture(scope="module")
def space(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    assemble(folder, results)
    return folder


def installed_by(lines, extras=()):
    """The distributions that these requirements bring."""
    for wanted in map(Requirement, lines):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield canonicalize_name(wanted.name)
            yield from installed_by(requires(wanted.name) or [], wanted.extras)


def test_the_card_and_the_requirements_agree(space):
    card = yaml.safe_load((space / "README.md").read_text(encoding="utf-8").split("---")[1])
    pins = dict(line.split("==") for line in (space / "requirements.txt").read_text().split())
    assert (card["sdk"], card["sdk_version"], card["python_version"]) == ("gradio", pins["gradio"], "3.11")
    assert len(card["short_description"]) <= 60
    assert [path.name for path in space.rglob("*.edits.*")] == ["probe.edits.json.xz"]


def test_the_space_runs_on_its_own_files_and_requirements(space, tmp_path):
    allowed = set(installed_by((space / "requirements.txt").read_text().split()))
    assert not allowed & {"torch", "transformers", "datasets", "pyarrow"}
    owners = packages_distributions().items()
    absent = [name for name, ours in owners if not set(map(canonicalize_name, ours)) & (allowed | {"darija-bench"})]
    start = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); runpy.run_path('app.py', None, '__main__')"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("GRADIO_")}
    with subprocess.Popen([sys.executable, "-c", start], cwd=space, env=env, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().split()[4]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert "4 re-run by a maintainer" in client.get("probe/index.html").text
                for path in ("playground", "about", "probe/examples", "probe/compare", "probe/charts"):
                    assert client.get(f"{path}.html").status_code == 200
        finally:
            app.terminate()


class FakeHub(BaseHTTPRequestHandler):
    """A Space that holds an entry which has since been withdrawn."""

    def do_GET(self):
        held = [".gitattributes", "darija_bench/submissions/released/probe/withdrawn.json"]
        if "/tree/" in self.path:
            return self.send([{"type": "file", "path": name, "size": 1, "oid": "0" * 40} for name in held])
        return self.send({"id": "org/board", "sha": "c" * 40, "siblings": [{"rfilename": name} for name in held]})

    def do_POST(self):
        lines = [json.loads(line) for line in self.rfile.read(int(self.headers["Content-Length"])).splitlines()]
        self.server.posted.setdefault(self.path, []).extend(lines)
        files = [one | {"uploadMode": "regular", "shouldIgnore": False} for one in lines[0].get("files", [])]
        url = f"http://{self.headers['Host']}/spaces/org/board"
        self.send({"url": url, "files": files, "commitUrl": f"{url}/commit/d", "commitOid": "d"})

    def send(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def test_push(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeHub) as hub:
        hub.posted = {}
        settings = {"ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HOME": str(tmp_path / "hf"), "TOKEN": "made-up"}
        env = os.environ | {f"HF_{name}": value for name, value in (settings | {"HUB_OFFLINE": "0"}).items()}
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            assert (
                "/spaces/org/board/commit/d" in cli("space", tmp_path / "space", "--push", "org/board", env=env).stdout
            )
        finally:
            hub.shutdown()
    [created] = hub.posted["/api/repos/create"]
    assert (created["type"], created["sdk"], created["visibility"]) == ("space", "gradio", "private")
    commit = hub.posted["/api/spaces/org/board/commit/main"]
    paths = {
        kind: {line["value"]["path"] for line in commit if line["key"] == kind} for kind in ("file", "deletedFile")
    }
    assert paths["file"] == set((tmp_path / "space" / ".darija-bench-space").read_text(encoding="utf-8").splitlines())
    assert paths["deletedFile"] == {"darija_bench/submissions/released/probe/withdrawn.json"}

    down = cli("space", "--push", "org/board", env=env, check=False)
    assert down.stderr.startswith("Error: Could not push org/board")
