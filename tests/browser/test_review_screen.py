import io
import json

import pandas as pd

from audited import blobs, flipped
from confusion_atlas import from_predictions
from worlds import serving, until

CLASSES = ["<b>a</b>", "=b", "c", "d"]


def test_a_review_by_keys_is_stored_undone_and_saved(viewer, tmp_path, own_home):
    _, true, exact = blobs(1000, 4)
    texts = [f"<img src=x onerror=alert({row})>" for row in range(1000)]
    run = from_predictions(flipped(true, 4, 0.1), exact, tmp_path / "run", classes=CLASSES, texts=texts)
    page, file = viewer.page, run.path / "review" / "decisions.json"

    def stored(*actions):
        until(lambda: file.exists() and [each["action"] for each in json.loads(file.read_text())] == list(actions))

    def on_page(number):
        page.wait_for_selector(f'#review[aria-busy="false"] #review-page:has-text("Page {number} of")')

    with serving(run.path) as server:
        viewer.open(server.url)
        page.click('.finding:has-text("Wrong labels")')  # the page has asked for the audit by itself
        on_page(1)
        assert viewer.text(".subject .words") in texts and page.locator(".typical .words").count() == 8
        for key in "rkdku":
            page.keyboard.press(key)
        stored("relabel", "keep", "drop")
        page.keyboard.press("Shift+R")
        on_page(2)
        stored("relabel", "keep", "drop", *["relabel"] * 21)
        page.keyboard.press("u")
        on_page(1)
        stored("relabel", "keep", "drop")
        page.select_option("#review-class", label="=b")
        page.wait_for_selector(".entry[data-decision] >> nth=3")
        page.keyboard.press("u")
        stored("relabel", "keep", "drop")
        saved = pd.read_csv(io.BytesIO(viewer.download("#review-save")))
        assert len(saved) == 1000 and (saved["label"] != saved["original"]).sum() == 2
        page.goto("about:blank")

    with serving(run.path, "--read-only") as server:
        viewer.open(f"{server.url}?tab=review")
        on_page(1)
        assert viewer.text("#review-tally") == "1 kept · 1 relabelled · 1 dropped"
        page.keyboard.press("d")
        assert "read-only" in viewer.text("#toast") and page.locator(".entry[data-decision]").count() == 3
        page.goto("about:blank")
