import gc
import os
import shutil
import signal
from pathlib import Path

import pytest

from worlds import World, tensors, write_images

os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(20_000)
# A shell starts background jobs with Ctrl-C ignored, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--review-keys", type=int, default=300, help="How many random keys two reviewers press.")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    os.environ["CONFUSION_ATLAS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """A queue, workers and caches that no other test has touched."""
    monkeypatch.setenv("CONFUSION_ATLAS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data that CONTRIBUTING.md describes."""
    if not os.environ.get("CONFUSION_ATLAS_TEST_DATA"):
        pytest.skip("CONFUSION_ATLAS_TEST_DATA is not set")
    return Path(os.environ["CONFUSION_ATLAS_TEST_DATA"])


@pytest.fixture(scope="session")
def published(reference, tmp_path_factory):
    """Runs of the published predictions."""
    from confusion_atlas.importers.files import import_files

    folder, source = tmp_path_factory.mktemp("published"), reference / "data" / "predictions"
    for name in ("cifar100-model", "cifar100-humans"):
        import_files([source / f"{name}.csv"], folder / name)
    import_files([source / "imagenet-model.csv"], folder / "imagenet", source / "imagenet-classes.txt")
    return folder


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    import torch

    from tiny_net import Tiny

    folder = tmp_path_factory.mktemp("world")
    write_images(folder / "data" / "train", "train", 40)
    write_images(folder / "data" / "val", "test", 20)
    (folder / "checkpoints").mkdir()
    torch.manual_seed(0)
    model, (inputs, labels) = Tiny(), tensors("train", 40)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in (1, 2, 3):
        for rows in torch.randperm(len(labels)).split(25):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimiser.step()
        torch.save(model.state_dict(), folder / "checkpoints" / f"epoch_{epoch}.pth")
    return World(folder / "data", folder / "checkpoints")


@pytest.fixture(scope="session")
def analysed(world, tmp_path_factory):
    """Not to be changed: ``run`` is a copy."""
    out = tmp_path_factory.mktemp("analysed") / "tiny"
    world.analyze(out)
    return out


@pytest.fixture
def run(analysed, tmp_path):
    return Path(shutil.copytree(analysed, tmp_path / "runs" / "tiny"))


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    """A run with every cause planted and found. Not to be changed."""
    from planted import diagnosed, planted

    diagnosed(path := planted(tmp_path_factory.mktemp("faulty") / "faulty").path)
    return path


@pytest.fixture
def checkpoints(world, tmp_path):
    return Path(shutil.copytree(world.checkpoints, tmp_path / "checkpoints"))
