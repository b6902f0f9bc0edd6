"""Downloads, against a server on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from contextlib import nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import model_of, run

from cosmogain.common.errors import InputError
from cosmogain.data import registry
from cosmogain.data.registry import DataSet, RemoteFile

CONTENT = b"0.1 0.2\n" * 5000
TOY = DataSet(
    "toy",
    "nobody",
    "owner/repo",
    "abc",
    (RemoteFile("toy/a.txt", "a.txt", hashlib.sha256(CONTENT).hexdigest()),),
)


class Mirror:
    def __init__(self, folder):
        self.folder, self.requests, self.outages = folder, Counter(), 0

    def publish(self, data_set, remote, content):
        path = self.folder / data_set.repository / data_set.commit / remote.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    served = Mirror(tmp_path / "server")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            served.requests[self.path] += 1
            served.outages -= 1
            return self.send_error(503) if served.outages >= 0 else super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served.folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("COSMOGAIN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
            monkeypatch.setenv(name, str(tmp_path / "home"))
        monkeypatch.setattr(registry, "_PAUSES", (0, 0, 0))
        monkeypatch.delenv("COSMOGAIN_DATA", raising=False)
        yield served
        server.shutdown()


@pytest.fixture
def toy(mirror, monkeypatch):
    monkeypatch.setattr(registry, "data_sets", lambda: {"toy": TOY})
    mirror.publish(TOY, TOY.files[0], CONTENT)


def test_first_use_downloads_with_a_progress_bar(mirror, toy, capsys):
    for _ in range(2):
        assert (registry.locate("toy") / "toy/a.txt").read_bytes() == CONTENT
    assert mirror.requests.total() == 1
    assert "100%" in capsys.readouterr().err


def test_processes_that_start_together_download_once(mirror, toy):
    script = f"from cosmogain.data.registry import *; {TOY!r}.fetch(home())"
    processes = [
        subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) for _ in range(4)
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert mirror.requests.total() == 1


def test_a_bad_download_is_not_kept(mirror, toy):
    mirror.publish(TOY, TOY.files[0], CONTENT[:-10])
    with pytest.raises(InputError, match="truncated or altered"):
        registry.locate("toy")
    assert TOY.missing(registry.home())


def test_a_download_is_tried_again(mirror, toy):
    mirror.outages = 5
    with pytest.raises(InputError, match="503"):
        registry.locate("toy")
    assert (registry.locate("toy") / "toy/a.txt").read_bytes() == CONTENT
    assert mirror.requests.total() == 6


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_downloads_follow_the_umask(toy, umask):
    before = os.umask(umask)
    try:
        folder = registry.locate("toy")
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (folder / "toy").iterdir()] == [0o666 & ~umask]


def test_a_git_blob_id_is_a_checksum(mirror, tmp_path):
    # From `echo hello | git hash-object --stdin`.
    remote = RemoteFile("toy/a.txt", "a.txt", git_blob="ce013625030ba8dba906f756967f9e9ca394464a")
    blobs = DataSet("toy", "nobody", "owner/repo", "abc", (remote,))
    mirror.publish(blobs, remote, b"<html>Please log in</html>")
    with pytest.raises(InputError, match="Nothing was kept"):
        blobs.fetch(tmp_path)
    assert not list((tmp_path / "toy").iterdir())
    mirror.publish(blobs, remote, b"hello\n")
    blobs.fetch(tmp_path)
    assert (tmp_path / "toy/a.txt").read_bytes() == b"hello\n"


@pytest.mark.parametrize(
    ("printed", "is_same"), [("1.0e-01\t2.0e-01\n", True), ("0.1 0.3\n", False), ("<html>", False)]
)
def test_a_table_in_a_releases_archive_is_known_by_its_values(mirror, tmp_path, printed, is_same):
    values = hashlib.sha256(np.array([0.1, 0.2], "<f4").tobytes()).hexdigest()
    remote = RemoteFile("toy/a.txt", "all.zip: a.txt", "of other bytes", values_sha256=values)
    (path := mirror.folder / "owner/repo/releases/download/v1/all.zip").parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("folder/a.txt", printed)
        archive.writestr("folder/README", "Not this one.")
    with nullcontext() if is_same else pytest.raises(InputError, match="Nothing was kept"):
        DataSet("toy", "nobody", "owner/repo", "release v1", (remote,)).fetch(tmp_path)
    assert [file.read_text() for file in (tmp_path / "toy").iterdir()] == [printed] * is_same


def test_every_file_has_a_checksum():
    assert all(f.sha256 or f.git_blob for entry in registry.data_sets().values() for f in entry.files)


@pytest.mark.parametrize(("dataset", "installed"), [("binned", True), ("mine.dataset", True), (None, False)])
def test_cobaya_install_asks_only_for_what_the_options_use(mirror, tmp_path, dataset, installed):
    from cobaya.install import install

    for remote in registry.data_set("jla_binned").files:
        (path := tmp_path / "data/cosmogain" / remote.file).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    info = {"likelihood": {"cosmogain.probes.JLA": {"dataset": dataset}}}
    with nullcontext() if installed else pytest.raises(LoggedError):
        install(info, path=str(tmp_path), test=True, no_set_global=True)
    assert not mirror.requests


def test_a_failed_download_says_what_to_do(mirror):
    with pytest.raises(LoggedError, match=r"Could not download.*cosmogain data fetch snls"):
        model_of("SNLS")
    assert mirror.requests.total() == 1


def test_a_chosen_folder_is_only_read(mirror, toy, tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    monkeypatch.setenv("COSMOGAIN_DATA", str(shared))
    with pytest.raises(InputError, match=r"a.txt is missing"):
        registry.locate("toy")
    assert not shared.exists()
    (shared / "toy").mkdir(parents=True)
    (shared / "toy/a.txt").write_bytes(CONTENT)
    assert registry.locate("toy") == shared
    assert [path.name for path in shared.iterdir()] == ["toy"] and not mirror.requests
    (shared / "toy/a.txt").write_bytes(CONTENT.replace(b"1", b"2", 1))
    with pytest.raises(InputError, match=r"a.txt is truncated or altered"):
        registry.locate("toy")


def test_fetching_ahead_of_time(real_data, mirror, tmp_path):
    shear = registry.data_set("cfhtlens")
    for remote in shear.files:
        mirror.publish(shear, remote, (real_data / remote.file).read_bytes())
    fetched = run(
        "cosmogain", "data", "fetch", "CFHTLenS", cwd=tmp_path, COSMOGAIN_DATA=str(tmp_path / "mine")
    )
    assert fetched.returncode == 0 and not shear.missing(tmp_path / "mine")

    installed = run("cobaya-install", "cosmogain.probes.CFHTLenS", "-p", "packages", cwd=tmp_path)
    assert installed.returncode == 0, installed.stdout
    before = mirror.requests.total()
    assert registry.locate("cfhtlens", str(tmp_path / "packages")) == tmp_path / "packages/data/cosmogain"
    assert mirror.requests.total() == before


def test_the_command_names_a_misspelt_data_set(mirror, tmp_path):
    result = run("cosmogain", "data", "fetch", "snsl", cwd=tmp_path)
    assert result.returncode == 1 and "Did you mean 'snls'" in result.stderr
    assert "Conley" in run("cosmogain", "data", "list", cwd=tmp_path).stdout


def test_the_registry_is_the_mirrors_manifest(real_data):
    rows = (line.split("\t") for line in (real_data / "MANIFEST.tsv").read_text().splitlines())
    manifest = {file: rest for file, _, *rest in rows}
    absent = dict(line.split() for line in (real_data / "ABSENT.tsv").read_text().splitlines())
    for entry in registry.data_sets().values():
        for remote in entry.files:
            assert remote.git_blob == absent.get(remote.file)
            assert manifest[remote.file] == [
                remote.sha256 or "unknown",
                entry.repository,
                entry.commit,
                remote.path,
            ]
