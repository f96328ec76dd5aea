"""Driving the dashboard in Chromium, for the tests and the benchmarks."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

from confusion_atlas.analyses.registry import automatic_analyses
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.views.declarations import Work

CY = "document.getElementById('graph')._cyreg.cy"
SECTION = 'async (name) => (await import("#schema")).TABS[name].section.toLowerCase()'
# In one go, since a grid is built anew for each frame, and a cell's text is drawn a moment after the cell.
ROWS = """(name) => {
  const grid = document.querySelector(`[data-table="${name}"] input`) && document.getElementById(`${name}-table`);
  const rows = [...(grid?.querySelectorAll(".ag-row") ?? [])].sort((a, b) => a.ariaRowIndex - b.ariaRowIndex);
  const columns = grid?.querySelectorAll(".ag-header-cell").length;
  if (!rows.length || rows.some((row) => row.querySelectorAll(".ag-cell .cell").length !== columns)) return null;
  const textOf = (cell) => [...cell.querySelector(".cell").childNodes].map((part) => part.textContent).join(" ");
  const entryOf = (cell) => [cell.getAttribute("col-id"), textOf(cell)];
  return rows.map((row) => Object.fromEntries([...row.querySelectorAll(".ag-cell")].map(entryOf)));
}"""
# Dash marks a panel as current a moment before it starts on the panel's plots, so rest has to outlast the page's queue.
# Playwright's own waiting slows to a look every 500 ms, which is longer than most steps take.
AT_REST = """async (resting) => {
  const busy = '[data-stale]:not([data-stale="no"], [hidden]), .dash-graph--pending';
  for (let looksAtRest = 0; looksAtRest < 2; ) {
    await new Promise((idle) => setTimeout(() => requestIdleCallback(idle, { timeout: 1000 }), 40));
    looksAtRest = document.querySelector(resting) && !document.querySelector(busy) ? looksAtRest + 1 : 0;
  }
  return true;
}"""
LAUNCH = {
    "executable_path": shutil.which("chromium-headless-shell") or shutil.which("chromium"),
    "args": ["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
}


def launch(playwright):
    return playwright.chromium.launch(**LAUNCH)


def settle(path):
    """Compute a run's automatic analyses now. Arriving later, they would redraw a panel under a test's hand."""
    for analysis in automatic_analyses():
        if analysis.derived.is_due(RunFolder(path)):
            analysis.refresh(Work(RunFolder(path), Reporter()))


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

    def visit(self, query):
        """Go to another view of the same server as the Back button does, which is far quicker than loading the page."""
        self.page.evaluate("query => (history.pushState(null, '', query), dispatchEvent(new Event('popstate')))", query)
        return self.rest()

    def rest(self, frame=""):
        """Wait until the graph shows the frame whose name starts so, no panel is out of date, and no plot is due."""
        starts = f'[data-frame^="{frame}"]' if frame else "[data-frame]"
        resting = f'#graph-panel{starts}[data-resting="true"]'
        self.page.wait_for_function(AT_REST, arg=resting)
        return self

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.rest()

    def pick(self, field, label):
        """Click the option of a select or a switch that reads so. Returns whether that changes its value."""
        control = self.page.locator(f'[data-choice="{field}"]')
        if control.locator("[role=radiogroup]").count():
            option = control.locator("label").filter(has=self.page.get_by_text(label, exact=True))
            is_change = option.get_attribute("data-active") is None
        else:
            control.locator("input:not([type=hidden])").click()
            option = self.page.get_by_role("option", name=label, exact=isinstance(label, str)).first
            is_change = (
                option.get_attribute("data-checked") is None or control.locator(".mantine-MultiSelect-root").count()
            )
        option.click()
        return bool(is_change)

    def choose(self, field, label):
        """Pick an option, and wait for the view that it leads to."""
        before = self.page.evaluate("JSON.stringify(atlas.state)")
        if self.pick(field, label):
            self.page.wait_for_function("before => JSON.stringify(atlas.state) !== before", arg=before)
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
        """What Cytoscape draws, by label, in the order of the classes."""
        nodes = self.cy("nodes().map(n => ({...n.data(), ...n.position(), stamp: 0}))")
        # Cytoscape's own order depends on what it showed before.
        return {node["label"]: node for node in sorted(nodes, key=lambda node: node["id"].zfill(9))}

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

    def rows(self, table, having="true"):
        """The texts of a sortable table's visible rows, by their first cell, once ``having`` holds of ``rows``."""
        drawn = f"name => (rows => rows && {having} && rows)(({ROWS})(name))"
        rows = self.page.wait_for_function(drawn, arg=table).json_value()
        return {next(iter(row.values())): row for row in rows}

    def download(self, selector):
        """The file's content. Its name is left in ``saved_as``."""
        if not self.page.is_visible(selector):
            self.page.click("#export-button")
        with self.page.expect_download() as download:
            self.page.click(selector)
        self.saved_as = download.value.suggested_filename
        return Path(download.value.path()).read_bytes()
