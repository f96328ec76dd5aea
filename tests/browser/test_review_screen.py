"""The Review tab, by keyboard: at speed, in two windows, and through reloads and outages."""

import io
import json
import random
import shutil
import socket
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from audited import audited, blobs, flipped
from confusion_atlas import from_predictions, open_run
from viewer import Viewer, settle
from worlds import serving

CLASSES = ["<b>a</b>", "=b", "card_arrival", "declined"]
ACTIONS = {"k": "keep", "r": "relabel", "d": "drop"}
SAVED = '#review[aria-busy="false"] [data-saving="saved"]'
WATCH_KEYS = """addEventListener("keydown", ({ key, target }) => {
  if (target.matches("input")) return;
  const shown = document.querySelector('#review[aria-busy="false"] .subject')?.dataset.id ?? null;
  sessionStorage.keys = (sessionStorage.keys ?? "") + JSON.stringify([key, shown]) + "\\n";
}, true);"""
"""Notes each key with the sample that was on the screen, before the page hears of it."""


def noisy_run(path, samples):
    """About a fifth of its labels are listed. The last two samples are one text with two labels, one in training."""
    _, true, exact = blobs(samples, 4, apart=6)
    given, texts = flipped(true, 4, 0.2), [f"<img src=x onerror=alert({row})>" for row in range(samples)]
    given[-2:], texts[-1] = (0, 1), texts[-2]
    exact[-1] = 0.01, 0.97, 0.01, 0.01  # the training label is no suspect, so all suspects are held out
    splits, ids = np.repeat(["val", "train"], [samples - 1, 1]), [f"s{row}" for row in range(samples)]
    return audited(from_predictions(given, exact, path, classes=CLASSES, texts=texts, ids=ids, split=splits)).path


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = noisy_run(tmp_path_factory.mktemp("reviews") / "template", 600)
    settle(path)
    return path


@pytest.fixture
def path(template, tmp_path):
    """A copy of the run, with a name and an id of its own."""
    manifest = json.loads((template / "manifest.json").read_text())
    copy = shutil.copytree(template, tmp_path / tmp_path.name)
    (copy / "manifest.json").write_text(json.dumps(manifest | {"id": copy.name}))
    return copy


@pytest.fixture
def page(explorer, offer, path):
    """The shared page, on the Review of that copy."""
    offer(path)
    explorer.visit(f"?run={path.name}&tab=review").page.wait_for_selector('#review[aria-busy="false"] .subject')
    yield explorer.page
    explorer.faults[:] = [fault for fault in explorer.faults if "ERR_FAILED" not in fault]  # the tests' own outages


@pytest.fixture
def window(browser):
    """Opens the Review in a browser of its own, as the named reviewer."""
    contexts = []

    def opened(url, name):
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 768}))
        page = contexts[-1].new_page()
        page.add_init_script(WATCH_KEYS)
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: (page.dialogs.append(dialog.type), dialog.accept()))
        page.dialogs = []
        page.goto(url)
        page.wait_for_selector(".subject")
        sign(page, name)
        return page

    errors = []
    yield opened
    for context in contexts:
        context.close()
    assert errors == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def sign(page, name):
    page.fill("#review-name", name)
    press(page, "Enter")


def in_force(path):
    """Each decided sample's label and decision."""
    labels = open_run(path).table("labels").dropna(subset="decision")
    return labels.set_index("sample")[["label", "decision"]]


def test_one_reviewer_types_a_class_undoes_decides_a_pair_and_saves(page, path):
    page.evaluate("localStorage.clear()")  # of the name that another test gave
    press(page, "k")
    assert "not taken: give your name" in page.inner_text("#review-notice")
    sign(page, "A")
    assert page.inner_text(".subject .words").startswith("<img") and page.locator(".typical .words").count() == 8

    first = page.get_attribute(".subject", "data-id")
    page.focus("#review-class")
    page.keyboard.type("card_arrival")
    press(page, "Enter")
    page.wait_for_selector(SAVED)
    assert in_force(path)["label"].to_dict() == {first: "card_arrival"}

    page.reload()
    page.wait_for_selector(SAVED)
    page.click(".entry >> nth=0")
    press(page, "d", "u", "u")
    assert "nothing more to undo" in page.inner_text("#review-notice")
    page.wait_for_selector(SAVED)
    assert in_force(path)["label"].to_dict() == {first: "card_arrival"}
    page.click("#review button:text-is('Clear')")

    page.click("#review-leaks")
    page.wait_for_selector(".subject:has-text('The training copy')")
    press(page, "r")
    page.click("#review-conflicts")
    page.wait_for_selector('#review-conflicts[aria-pressed="true"]')
    assert page.get_attribute(".entry", "data-decision") == "relabel"
    page.wait_for_selector(SAVED)
    assert set(in_force(path).index) == {"s598", "s599"} and in_force(path)["label"].nunique() == 1

    page.click("#review-labels")
    page.wait_for_selector(".typical")
    held = []
    page.route("**/api/review?run=*", lambda route: held.append(route) if route.request.post_data else route.fallback())
    press(page, *"r" * 20)
    with page.expect_download() as download:
        page.click("#review-save")
        assert page.inner_text("#review-saving") == "Saving 20…"
        page.unroute_all()
    saved = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    assert len(saved) == 600 and saved["decision"].count() == 22


def test_two_windows_see_each_other_and_settle_a_disagreement(page, path, window):
    first, second = page, window(page.url, "B")
    sign(first, "A")
    second.route("**/api/review/news*", lambda route: route.abort())  # so that it acts on an outdated screen
    press(first, *"rrrrd")
    first.wait_for_selector(SAVED)
    press(second, "Shift+K")
    second.wait_for_selector(SAVED)
    assert in_force(path)["decision"].value_counts().to_dict() == {"keep": 19, "relabel": 4, "drop": 1}
    press(second, "u", "d")
    second.unroute_all()
    for each in (first, second):
        each.wait_for_selector('#review-tally:text-is("0 kept · 3 relabelled · 1 dropped · 1 disputed")')
    assert first.get_attribute(".entry >> nth=0", "data-decision") == "disputed"

    first.click("#review-disputes")
    assert "B: dropped" in first.inner_text(".subject:has-text('To settle')")
    press(first, "k")
    second.wait_for_selector('#review-tally:text-is("1 kept · 3 relabelled · 1 dropped")')


def test_held_out_labels_are_not_changed_in_bulk_and_a_spot_check_gives_a_count(page, path):
    sign(page, "A")
    press(page, "Shift+R")
    assert "held-out" in page.inner_text("#review-notice").lower() and not (path / "review").exists()
    page.click("#review-spot_check")
    for number in range(1, 6):
        page.wait_for_selector(f'#review[aria-busy="false"] #review-page:has-text("Page {number} of 5")')
        assert "interval" not in page.inner_text("#review")
        press(page, "Shift+K")
    page.wait_for_selector("#review :text('about 0 of the 600 audited labels were wrong')")


def test_a_key_before_the_next_page_has_come_is_refused_in_plain_sight(page, path):
    sign(page, "A")
    page.route("**/api/review?*state=*", lambda route: route.abort())
    press(page, *["Shift+K"] * 3, *"kkk")  # two pages at most were fetched ahead
    assert "keys were not taken: the samples had not arrived" in page.inner_text("#review-notice")
    page.unroute_all()
    page.wait_for_selector(SAVED)
    assert len(in_force(path)) == 24 * (int(page.inner_text("#review-page").split()[1]) - 1)


@pytest.mark.slow
def test_a_read_only_server_stores_nothing(path, context, own_home):
    viewer = Viewer(context.new_page())
    with serving(path, "--read-only") as server:
        viewer.open(f"{server.url}?tab=review").page.wait_for_selector(".subject")
        press(viewer.page, "d")
        assert "read-only" in viewer.text("#review-notice") and not (path / "review").exists()
        viewer.page.close()
    assert viewer.faults == []


@pytest.mark.slow
def test_no_key_is_lost_or_misplaced_through_reloads_and_a_killed_server(tmp_path, window, own_home, pytestconfig):
    """Run it with ``--review-keys 4000`` for the long form."""
    keys, draw = pytestconfig.getoption("review_keys"), random.Random(0)
    path = noisy_run(tmp_path / "run", 5 * keys)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as servers:
        server = servers.enter_context(serving(path, "--port", port))
        pages = {name: window(f"{server.url}?tab=review", name) for name in "AB"}
        for number in range(keys):
            page = pages[draw.choice("AB")]
            press(page, draw.choices([*ACTIONS, "u", "ArrowLeft", "ArrowRight"], [3, 3, 3, 1, 1, 1])[0])
            if number % 300 == 100:
                server.kill()
            elif number % 300 == 140:
                page.wait_for_selector('[data-saving="failing"]')
                assert page.locator(".entry").count() > 0
                page.goto("about:blank")  # with unsent decisions
                assert page.dialogs.pop() == "beforeunload"
                server = servers.enter_context(serving(path, "--port", port))
                page.goto(f"{server.url}?tab=review")
                page.wait_for_selector(".subject")
            elif number % 300 == 250:
                page.reload()
                page.wait_for_selector(".subject")
        for page in pages.values():
            page.wait_for_selector(SAVED)
        log = open_run(path).table("decisions").query("action != 'undo'")
        for name, page in pages.items():
            pressed = map(json.loads, page.evaluate("sessionStorage.keys").splitlines())
            expected = [[shown, ACTIONS[key]] for key, shown in pressed if key in ACTIONS and shown]
            assert log[log["reviewer"] == name][["sample", "action"]].values.tolist() == expected
            assert len(expected) > keys / 5
