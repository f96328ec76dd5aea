"""From starting the demo to its first graph, and to the end of its live run: python benchmarks/demo.py"""

import os
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from browser import first_graph
from confusion_atlas.jobs.queue import all_jobs
from measure import report

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from viewer import launch
from worlds import serving

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, sync_playwright() as playwright:
    os.environ["CONFUSION_ATLAS_HOME"] = scratch
    page = launch(playwright).new_page(viewport={"width": 1366, "height": 768})
    start = time.time()
    with serving(command="demo") as server:
        result = {"server s": time.time() - start}
        result["first graph s"] = first_graph(page, server.url) - start
        while not all_jobs() or all_jobs()[0].active:
            page.wait_for_timeout(300)
        report("demo", {**result, "live run s": time.time() - start, "state": all_jobs()[0].state})
