// The dashboard's entry point: joins the explorer to the server and to Dash's components.
import { fromQuery, resolve, same } from "#assets/model/state.mjs";
import { commandsOf } from "#assets/shell/commands.mjs";
import { bindControls, globals, loadPlotly, setProps } from "#assets/shell/dash.mjs";
import { byId } from "#assets/shell/dom.mjs";
import { Explorer } from "#assets/shell/explorer.mjs";
import { listen } from "#assets/shell/inputs.mjs";
import { bindMatrix } from "#assets/shell/matrix.mjs";
import { Panels } from "#assets/shell/panels.mjs";
import { bindPointer } from "#assets/shell/pointer.mjs";
import { bindReadout } from "#assets/shell/readout.mjs";
import { Review } from "#assets/shell/review.mjs";
import { bindSearch } from "#assets/shell/search.mjs";
import { Frames, Unreachable, ask } from "#assets/shell/server.mjs";
import { bindSliders } from "#assets/shell/sliders.mjs";
import { bindTables } from "#assets/shell/tables.mjs";
import { bindThreshold } from "#assets/shell/threshold.mjs";
import { bindTrees } from "#assets/shell/trees.mjs";

const POLL_MS = 1200;

// The run is asked for while Dash is still building the page.
const early = Promise.all([ask("outline", { run: fromQuery(location.search).run }).catch(() => null), loadPlotly()]);
while (!["graph-panel", "export-rows-csv", "score-chance"].every(byId))
  await new Promise((later) => setTimeout(later, 10));

const frames = new Frames();
const explorer = (globals.atlas = new Explorer(frames));
let [asked, turn, timer, listed] = [explorer.state.run, 0, 0, ""];

bindReadout(explorer, true);
const [chose, found] = [bindControls(explorer), bindSearch(explorer)];
const panels = new Panels(explorer);
const review = new Review(explorer);
globals.dash_clientside.atlas = {
  slid: bindSliders(explorer),
  chose: (/** @type {unknown} */ value, /** @type {any} */ id) => {
    (id.field === "search" ? found : chose)(value, id);
    return globals.dash_clientside.no_update;
  },
};
bindPointer(explorer, {
  instance: () => /** @type {any} */ (byId("graph"))?._cyreg?.cy,
  give: (elements) => setProps("graph", { elements }),
});
bindMatrix(explorer);
bindTrees(explorer);
bindThreshold(explorer);
bindTables();
listen(
  explorer,
  commandsOf(explorer, poll, () => review.saved()),
);

/** @param {import("#assets/model/types.mjs").Outline} outline */
function adopt(outline) {
  frames.know(outline);
  asked = outline.run;
  document.title = `${outline.run} · Confusion Atlas`;
  explorer.open(outline);
}

async function poll() {
  const own = ++turn;
  const { view, key, shown } = explorer;
  const { run, method, resolution } = view;
  clearTimeout(timer);
  try {
    const status = await ask("status", {
      run,
      method,
      resolution,
      ...key,
      statistics: shown?.frame.statistics === null,
    });
    const changed = !status.notice && status.revision !== explorer.outline?.revision;
    const outline = changed ? await ask("outline", { run: status.run }) : null;
    if (own !== turn) return;
    byId("connection").hidden = true;
    panels.news = status;
    review.hear(status);
    listRuns(status.runs, status.run);
    if (status.notice && !same(status.notice, explorer.problem)) explorer.close(status.notice);
    else if (outline) adopt(outline);
    else if (status.statistics && shown?.view === view) {
      (await frames.frame(shown.key, view)).statistics = status.statistics;
      explorer.render();
    } else if (explorer.outline && explorer.problem) explorer.render();
    if (!explorer.held) panels.refresh(true);
  } catch (error) {
    if (own !== turn) return;
    const { message } = /** @type {Error} */ (error);
    if (error instanceof Unreachable) Object.assign(byId("connection"), { textContent: message, hidden: false });
    else explorer.close(["This run cannot be opened", message]);
  }
  if (own === turn) timer = window.setTimeout(poll, document.hidden ? 10 * POLL_MS : POLL_MS);
}

/** @type {(runs: string[], run: string | null) => void} */
function listRuns(runs, run) {
  // New data would put the run's name back into the search, and so hide the list that the user is reading.
  if (byId("run-picker").contains(document.activeElement) && byId("run-picker").title === run) return;
  const props = { data: run === null || runs.includes(run) ? runs : [run, ...runs], value: run };
  if (listed !== JSON.stringify(props)) setProps({ field: "run", place: "header" }, props);
  listed = JSON.stringify(props);
  Object.assign(byId("run-picker"), { hidden: run === null, title: run ?? "" });
  byId("run-picker").style.setProperty("--letters", String(run?.length));
}

explorer.addEventListener("change", () => {
  if (explorer.state.run === asked) return;
  asked = explorer.state.run;
  poll();
});

explorer.addEventListener("rest", () => {
  const { outline, view, key, epochs } = explorer;
  if (!key || !outline) return;
  const near = epochs
    .toSorted((a, b) => Math.abs(a - key.epoch) - Math.abs(b - key.epoch))
    .map((epoch) => ({ ...key, epoch }));
  const layers = outline.layers.map((layer) => resolve(outline, { ...view, layer }).key);
  frames.fetchAhead([...near.slice(0, 5), ...layers, ...near.slice(5)], view);
});

explorer.close(["Opening the run…", ""]);
const [first] = await early;
if (first && explorer.state.run === asked) adopt(first);
poll();
