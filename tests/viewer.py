"""Driving the dashboard in Chromium, for the tests and the benchmarks."""

import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import TimeoutError as WaitTimeout

CY = "document.getElementById('graph')._cyreg.cy"
SECTION = 'async (name) => (await import("#schema")).TABS[name].section.toLowerCase()'
LAUNCH = {
    "executable_path": shutil.which("chromium-headless-shell") or shutil.which("chromium"),
    "args": ["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
}


def launch(playwright):
    return playwright.chromium.launch(**LAUNCH)


class Viewer:
    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(90_000)
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append("a dialog opened"), dialog.dismiss()))
        page.on("request", self._check)

    def _check(self, request):
        if urlsplit(request.url).scheme.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            self.faults.append(request.url)

    def open(self, url):
        self.page.goto(url)
        return self.rest()

    def rest(self, frame=""):
        """Wait until Cytoscape shows the frame whose name starts so, and no panel is out of date."""
        starts = f'[data-frame^="{frame}"]' if frame else "[data-frame]"
        stale = '[data-stale]:not([data-stale="no"], [hidden])'
        self.page.wait_for_selector(
            f'#app:not(:has({stale})) #graph-panel{starts}[data-resting="true"]', state="attached"
        )
        return self

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.rest()

    def pick(self, field, label):
        """The option of a select or a switch that reads so."""
        control = self.page.locator(f'[data-choice="{field}"]')
        if control.locator("[role=radiogroup]").count():
            control.get_by_text(label, exact=True).click()
        else:
            control.locator("input:not([type=hidden])").click()
            self.page.get_by_role("option", name=label, exact=isinstance(label, str)).first.click()

    def choose(self, field, label):
        """A widget reaches the state a moment after the click, or never if its option was chosen already."""
        before = self.page.evaluate("JSON.stringify(atlas.state)")
        self.pick(field, label)
        with suppress(WaitTimeout):
            self.page.wait_for_function("before => JSON.stringify(atlas.state) !== before", arg=before, timeout=5000)
        return self.rest()

    def slide(self, field, value, least, most):
        """A click on a slider of the sidebar."""
        track = self.page.locator(f'[data-choice="{field}"] .mantine-Slider-track')
        track.scroll_into_view_if_needed()
        box = self.page.locator(f'[data-choice="{field}"] .mantine-Slider-trackContainer').bounding_box()
        across = min(max((value - least) / (most - least) * box["width"], 1), box["width"] - 1)
        self.page.mouse.click(box["x"] + across, box["y"] + box["height"] / 2)
        self.page.wait_for_function(f"Math.abs(atlas.state.{field} - {value}) < 1e-6")
        return self.rest()

    def tab(self, name):
        if not self.page.is_visible(f"#tab-{name}"):
            self.click(f"#section-{self.page.evaluate(SECTION, name)}")
        return self.click(f"#tab-{name}")

    def search(self, text, key="Enter"):
        self.page.locator("#search input").first.fill(text)
        self.page.keyboard.press(key)
        return self.rest()

    def text(self, selector, containing=None):
        return self.page.locator(selector, has_text=containing).first.inner_text()

    def state(self, field):
        return self.page.evaluate(f"atlas.state.{field}")

    def cy(self, expression):
        return self.page.evaluate(f"{CY}.{expression}")

    def nodes(self):
        """What Cytoscape draws, by label."""
        return {node["label"]: node for node in self.cy("nodes().map(n => ({...n.data(), ...n.position(), stamp: 0}))")}

    def edges(self):
        """What the canvas draws."""
        return self.page.evaluate(
            """atlas.stage.scene.edges.map(({source, target, ...edge}) => ({...edge, id: `${source.id}-${target.id}`,
            source: source.id, target: target.id, from: source.label, to: target.label}))"""
        )

    def place(self, mark_id):
        """Where on the page a node is, or the middle of an edge."""
        return self.page.evaluate(
            """async (id) => {
              const { arrowOf } = await import("#assets/graph/geometry.mjs");
              const { scene, camera, host } = atlas.stage;
              const edge = scene.edges.find(({ source, target }) => `${source.id}-${target.id}` === id);
              const { start, control, base } = edge ? arrowOf(edge) : {};
              const node = scene.nodes.find((each) => each.id === id);
              const [x, y] = edge ? [0, 1].map((at) => (start[at] + 2 * control[at] + base[at]) / 4) : [node.x, node.y];
              const { left, top } = host.getBoundingClientRect();
              return [left + camera.x + x * camera.zoom, top + camera.y + y * camera.zoom];
            }""",
            mark_id,
        )

    def click_on(self, mark_id):
        before = self.page.evaluate("JSON.stringify(atlas.state)")
        self.page.mouse.click(*self.place(mark_id))
        self.page.wait_for_function("before => JSON.stringify(atlas.state) !== before", arg=before)
        return self.rest()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=8)
        self.page.mouse.up()

    def figure(self, selector="#sheet", having="true"):
        """The traces of the first Plotly figure there, once it is drawn and the condition on ``data`` holds."""
        plot = f"document.querySelector('{selector} .js-plotly-plot')"
        self.page.wait_for_function(
            f"(data => data?.length && {having})({plot}?.querySelector('.main-svg') && {plot}.data)"
        )
        return self.page.evaluate(f"{plot}.data")

    def rows(self, table):
        """The texts of a sortable table's rows that are on the screen, in their order, by their first cell."""
        self.page.wait_for_selector(f'[data-table="{table}"] input')
        rows = self.page.locator(f"#{table}-table .ag-row").evaluate_all(
            """all => all.sort((a, b) => a.ariaRowIndex - b.ariaRowIndex).map((row) => Object.fromEntries(
            [...row.querySelectorAll(".ag-cell")].map((cell) => [cell.getAttribute("col-id"), cell.innerText])))"""
        )
        return {next(iter(row.values())): row for row in rows if row}

    def download(self, selector):
        """The file's content. Its name is left in ``saved_as``."""
        if not self.page.is_visible(selector):
            self.page.click("#export-button")
        with self.page.expect_download() as download:
            self.page.click(selector)
        self.saved_as = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()
