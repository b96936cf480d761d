"""Fetching a pretrained model, from a mock hub on loopback."""

import hashlib
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants, scan_cache_dir
from samples import series

import foreloom as fl
from foreloom.models.pretrained import hub

COMMIT, SOURCE = "c0" * 20, "maker/model"
FILES = {"config.json": b"{}", "model.safetensors": np.random.default_rng(0).bytes(3_000_000)}
WEIGHTS = FILES["model.safetensors"]
DIGEST = hashlib.sha256(WEIGHTS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Like the hub, it sends each download on to storage at another origin."""

    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        if not self.path.startswith(f"/{SOURCE}/"):
            return self.reply(404, X_Error_Code="RepoNotFound", Content_Length=0)
        digest = hashlib.sha256 if name == "model.safetensors" else hashlib.sha1
        linked = {"X_Linked_Etag": f'"{digest(FILES[name]).hexdigest()}"', "X_Linked_Size": len(FILES[name])}
        location = f"http://localhost:{self.server.server_port}/storage/{name}"
        self.reply(302, X_Repo_Commit=COMMIT, Location=location, Content_Length=0, **linked)

    def do_GET(self):
        if not self.path.startswith("/storage/"):
            return self.do_HEAD()
        server, name = self.server, self.path.rpartition("/")[2]
        server.tokens.append(self.headers["Authorization"])
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if server.ranges else 0
        rest = server.files[name][start:]
        self.reply(206 if server.ranges else 200, Content_Length=len(rest))
        if name == "model.safetensors":
            server.starts.append(start)
        self.wfile.write(rest[: server.most])
        if server.stalls and len(rest) > server.most:
            server.closing.wait(60)

    def log_message(self, *arguments):
        """Nothing is logged, so that whatever is printed is the client's."""


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    """A function that makes a loopback port the hub, with an empty cache, here and in new processes."""

    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        variables = {"HF_ENDPOINT": endpoint, "HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path / "hub"}
        for name, value in (variables | {"HF_TOKEN": "made-up", "no_proxy": "*", "HF_HUB_OFFLINE": 0}).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "_downloads", {})

    return point


@pytest.fixture
def server(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(files=dict(FILES), ranges=True, most=10**9, stalls=False, starts=[], tokens=[])
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        point_at(server.server_port)
        yield server
        server.closing.set()
        server.shutdown()


def fetch(seconds=None, source=SOURCE):
    return hub.fetch(source, None, tuple(FILES), seconds)


def parts(folder):
    return {path.name: path.stat().st_size for path in folder.rglob("*.incomplete")}


def test_each_killed_run_adds_to_one_part_until_the_file_is_whole(server, tmp_path):
    server.most, server.stalls = 1_000_000, True
    code = f"from foreloom.models.pretrained.hub import fetch; fetch({SOURCE!r}, None, {tuple(FILES)}, None)"
    for size in (1_000_000, 2_000_000):
        with subprocess.Popen([sys.executable, "-c", code]) as run:
            limit = time.monotonic() + 60
            while size not in parts(tmp_path).values() and run.poll() is None and time.monotonic() < limit:
                time.sleep(0.05)
            run.kill()
        assert parts(tmp_path) == {f"{DIGEST}.incomplete": size}
    folder = fetch()
    assert (folder.name, (folder / "model.safetensors").read_bytes()) == (COMMIT, WEIGHTS)
    assert (server.starts, parts(tmp_path)) == ([0, 1_000_000, 2_000_000], {})
    assert set(server.tokens) == {None}


def test_the_hubs_own_client_reads_the_cache_and_no_second_request_is_made(server, tmp_path):
    folder = fetch()
    [repository] = scan_cache_dir(tmp_path / "hub").repos
    assert (repository.repo_id, repository.size_on_disk, repository.refs["main"].commit_hash) == (
        SOURCE, 3_000_002, COMMIT,
    )  # fmt: skip
    hub._downloads.clear()
    assert (fetch(), hub._downloads) == (folder, {})


def test_a_connection_that_keeps_dropping_is_resumed_quietly(server, capfd):
    server.most = 400_000
    assert (fetch() / "model.safetensors").read_bytes() == WEIGHTS
    assert server.starts == list(range(0, 3_000_000, 400_000))
    assert capfd.readouterr() == ("", "")


def test_a_budget_ends_the_wait_and_says_how_much_is_kept(server):
    server.most, server.stalls = 1_000_000, True
    limit = time.monotonic() + 60
    while time.monotonic() < limit:
        with pytest.raises(fl.FileError) as raised:
            fetch(0.3)
        if "1 of 3 MB" in str(raised.value):
            break
    assert "did not arrive in time; 1 of 3 MB are kept" in str(raised.value)
    server.closing.set()
    assert (fetch() / "model.safetensors").read_bytes() == WEIGHTS


def test_old_parts_are_removed_and_a_server_without_ranges_starts_afresh(server, tmp_path):
    blobs = tmp_path / "hub/models--maker--model/blobs"
    blobs.mkdir(parents=True)
    for name in (DIGEST, f"{DIGEST}.1a2b3c4d", "ab" * 32):
        (blobs / f"{name}.incomplete").write_bytes(b"x" * 99)
    server.ranges = False
    assert (fetch() / "model.safetensors").read_bytes() == WEIGHTS
    assert parts(tmp_path) == {}


def test_a_server_that_never_gets_further_is_given_up(server):
    server.ranges, server.most = False, 1000
    with pytest.raises(fl.FileError, match="stopped arriving"):
        fetch()
    assert len(server.starts) == 4


def test_a_damaged_download_is_deleted_and_the_next_one_works(server, tmp_path):
    server.files["model.safetensors"] = WEIGHTS[::-1]
    with pytest.raises(fl.FileError, match="was damaged"):
        fetch()
    assert parts(tmp_path) == {}
    server.files = FILES
    assert (fetch() / "model.safetensors").read_bytes() == WEIGHTS


def test_without_links_the_snapshot_holds_the_only_copy(server, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert (fetch() / "model.safetensors").read_bytes() == WEIGHTS
    assert not list(tmp_path.glob("hub/*/blobs/*"))


@pytest.mark.parametrize(
    ("source", "cause"), [("maker/other", "refused by the hub"), ("./no/folder", "neither a folder")]
)
def test_a_wrong_name_is_not_blamed_on_the_network(server, source, cause):
    with pytest.raises(fl.FileError, match=cause):
        fetch(source=source)


@pytest.mark.parametrize("silent", [False, True], ids=["closed", "silent"])
def test_with_no_network_auto_goes_on_at_once_and_says_so_once(silent, point_at, capfd, caplog, monkeypatch):
    monkeypatch.setattr(hub, "_PATIENCE_SHARE", 0.0)
    monkeypatch.setattr(hub, "_PATIENCE", 0.5 if silent else 60)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        point_at(port.getsockname()[1])
        started = time.monotonic()
        model = fl.fit(series(), horizon=4, budget=600, set={"members": "naive,chronos2"})
        assert time.monotonic() - started < hub._TIMEOUT
        assert all(download.is_alive() == silent for download in hub._downloads.values())
    for download in hub._downloads.values():
        download.join()
    [note] = [note for note in model.notes if "chronos2" in note]
    assert "is out of reach" in note
    assert model.config["set"]["members"] == ["naive"]
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")
