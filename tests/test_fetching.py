"""Fetching CIFAR-100 for a run that has its predictions."""

import io
import shutil
import socket

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import CIFAR100

from cifar_archive import CLASSES, RUN, colour, mirror
from confusion_atlas import AtlasError
from confusion_atlas.datasets import download
from confusion_atlas.pipeline.cifar import fetch_images
from confusion_atlas.runs.cifar_images import lacks_cifar_images
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.home import home
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import FetchSpec
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.work import start_work


@pytest.fixture
def server(monkeypatch, own_home):
    with mirror() as server:
        for name, value in server.fields.items():
            monkeypatch.setattr(CIFAR100, name, value)
        yield server
    socket.setdefaulttimeout(None)


def fetched(folder):
    return fetch_images(FetchSpec(out=shutil.copytree(RUN.path, folder, dirs_exist_ok=True)), Reporter())


def test_each_sample_gets_its_own_image_and_a_second_run_needs_no_download(server, tmp_path):
    server.connect()
    server.release.set()
    assert fetched(tmp_path / "first") == "Attached 280 images to first."
    run = RunFolder(tmp_path / "first")
    for split in ("train", "val"):
        rows = np.flatnonzero(np.isin(run.true_labels(split), CLASSES)).tolist()
        for row, jpeg in zip(rows, read_thumbnails(run.split_file(split, "thumbnails"), rows), strict=True):
            name = run.samples(split)["id"][row].as_py().rpartition("/")[2]
            np.testing.assert_allclose(np.mean(Image.open(io.BytesIO(jpeg)), (0, 1)), colour(name), atol=4)
    server.breaks_off = True
    assert fetched(tmp_path / "second") == "Attached 280 images to second."


def test_a_download_that_fails_says_why_and_leaves_nothing(server, tmp_path, monkeypatch):
    with pytest.raises(AtlasError, match=r"from 127\.0\.0\.1 failed \(Connection refused\)\. If you are offline"):
        fetched(tmp_path / "run")
    server.connect()
    monkeypatch.setattr(download, "SILENT_SECONDS", 0.5)
    with pytest.raises(AtlasError, match="timed out"):
        fetched(tmp_path / "run")
    monkeypatch.setattr(download, "SILENT_SECONDS", 60)
    server.breaks_off = True
    server.release.set()
    with pytest.raises(AtlasError, match="arrived incomplete"):
        fetched(tmp_path / "run")
    assert not list(home("datasets").iterdir()) and lacks_cifar_images(RunFolder(tmp_path / "run"))


def test_only_cifar_s_runs_are_offered_the_images(run):
    library = Library(run)
    with pytest.raises(AtlasError, match="not CIFAR-100's"):
        start_work(library, library.first(), "fetch", {})
