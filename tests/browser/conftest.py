import json
import shutil
import urllib.request

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from confusion_atlas import from_predictions
from confusion_atlas.runs.bundled import bundled
from viewer import LAUNCH, Viewer, launch, settle
from worlds import noise, serving, until

SCREEN = {"width": 1366, "height": 768}
HOSTILE = ["<img src=x onerror=alert(1)>", '[id="1"], node > *', "=1+1", "long name " * 30]


@pytest.fixture(scope="package")
def driver():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(driver):
    return launch(driver)


@pytest.fixture(scope="package")
def served(analysed, tmp_path_factory, private_home):
    """A server with the bundled runs, a run with images, and awkward ones."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(bundled("runs", "cifar100-convnet"), folder / "cifar")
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
    for name in ("tiny", "x-import", "x-two"):
        settle(folder / name)
    with serving(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="package")
def context(driver, tmp_path_factory):
    """Shared and on disk, so that scripts are compiled once. Gliding would take a core, so only some tests have it."""
    profile = tmp_path_factory.mktemp("profile")
    return driver.chromium.launch_persistent_context(profile, viewport=SCREEN, reduced_motion="reduce", **LAUNCH)


@pytest.fixture
def viewer(context):
    """Every test also asserts that the console had no error and that no request left the machine."""
    viewer = Viewer(context.new_page())
    yield viewer
    viewer.page.close()
    assert viewer.faults == []


@pytest.fixture(scope="package")
def loaded(context, served):
    """One page for all tests, since loading it takes longer than most of them."""
    viewer = Viewer(context.new_page()).open(f"{served.url}?run=x-two")
    yield viewer
    viewer.page.close()


@pytest.fixture
def explorer(loaded):
    """The page of ``served``, to ``visit`` a view in. A test of another server, or of a file, takes ``viewer``."""
    yield loaded
    page = loaded.page
    page.unroute_all()
    page.keyboard.up("Shift")
    page.keyboard.press("Escape")
    page.set_viewport_size(SCREEN)
    page.mouse.click(60, 22)  # on the title, which ends a drag and takes the focus from any control
    page.emulate_media(reduced_motion="reduce")
    faults = loaded.faults.copy()
    loaded.faults.clear()
    assert faults == []


@pytest.fixture(scope="module")
def offer(served, loaded):
    """Has ``served`` offer the runs at those paths too, under their folders' names, until the module ends."""
    links = []

    def listed():
        with urllib.request.urlopen(f"{served.url}api/status?run=x-two") as response:
            return set(json.load(response)["runs"])

    def offered(*paths):
        for path in paths:
            links.append(served.folder / path.name)
            links[-1].symlink_to(path)
        until(lambda: listed() >= {path.name for path in paths})

    yield offered
    loaded.visit("?run=x-two")
    for link in links:
        link.unlink()


@pytest.fixture
def cifar(explorer):
    return explorer.visit("?run=cifar")
