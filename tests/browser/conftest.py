import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from confusion_atlas import from_predictions
from confusion_atlas.runs.bundled import bundled
from viewer import LAUNCH, Viewer, launch
from worlds import noise, serving

HOSTILE = ["<img src=x onerror=alert(1)>", '[id="1"], node > *', "=1+1", "long name " * 30]


@pytest.fixture(scope="session")
def driver():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(driver):
    return launch(driver)


@pytest.fixture(scope="session")
def served(analysed, tmp_path_factory, private_home):
    """A server with the bundled runs, a run with images, and awkward ones."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(bundled("runs", "cifar100-convnet"), folder / "cifar")
    shutil.copytree(folder / "cifar", folder / "cifar-twin")
    shutil.copytree(bundled("runs", "cifar100-transformer"), folder / "transformer")
    shutil.copytree(analysed, folder / "tiny")
    true = np.repeat(np.arange(4), 30)
    from_predictions(true, true, folder / "x-perfect")
    from_predictions([0, 0, 0, 1, 1], [0, 1, 1, 1, 0], folder / "x-two")
    from_predictions(true, np.full(120, 4), folder / "x-hub")
    from_predictions(true, np.roll(true, 20), folder / "x-hostile", classes=HOSTILE)
    from_predictions(*noise(0, 0.98), folder / "x-noise")
    sites = pd.DataFrame({"site": np.tile(["north", "south", "east"], 120)})
    from_predictions(*noise(1, 0.5, 9, 40), folder / "x-import", classes=list("abcdefghi"), metadata=sites)
    for epoch in (1, 2, 3, 5, 10, 100, 1000):
        from_predictions(*noise(epoch, 0.6, 10), folder / "x-uneven", epoch=epoch)
    with serving(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="session")
def context(driver, tmp_path_factory):
    """Shared and on disk, so that scripts are compiled once."""
    profile = tmp_path_factory.mktemp("profile")
    return driver.chromium.launch_persistent_context(profile, viewport={"width": 1366, "height": 768}, **LAUNCH)


@pytest.fixture
def viewer(context):
    """Every test also asserts that the console had no error and that no request left the machine."""
    viewer = Viewer(context.new_page())
    yield viewer
    viewer.page.close()
    assert viewer.faults == []


@pytest.fixture
def cifar(viewer, served):
    return viewer.open(f"{served.url}?run=cifar")
