// The dashboard's entry point: joins the explorer to the server and to Dash's components.

import { commandsOf, toast } from "./commands.mjs";
import { dropdown } from "./controls.mjs";
import { lendToCytoscape } from "./cytoscape.mjs";
import { byId, fill } from "./dom.mjs";
import { Explorer } from "./explorer.mjs";
import { listen } from "./inputs.mjs";
import { bindPanels } from "./panels.mjs";
import { offerSearch } from "./search.mjs";
import { Frames, ask } from "./server.mjs";
import { bindSliders } from "./sliders.mjs";
import { fromQuery, resolve, same } from "./state.mjs";

const POLL_MS = 1200;
const setProps = (id, props) => window.dash_clientside.set_props(id, props);

// The run is asked for while Dash is still building the page.
const early = ask("outline", { run: fromQuery(location.search).run }).catch(() => null);
while (!byId("graph-panel")) await new Promise((later) => setTimeout(later, 10));

const frames = new Frames();
const explorer = new Explorer(frames);
let [news, asked, turn, timer] = [{}, null, 0, null];
const refreshPanels = bindPanels(explorer, setProps, () => news);
window.dash_clientside.atlas = { slid: bindSliders(explorer, setProps) };
window.atlas = explorer;
lendToCytoscape(explorer, setProps);
listen(explorer, commandsOf(explorer, poll));
offerSearch(explorer);

function adopt(outline) {
  frames.know(outline);
  explorer.state = { ...explorer.state, run: (asked = outline.run) };
  explorer.outline = outline;
  document.title = `${outline.run} · Confusion Atlas`;
  explorer.render();
}

async function poll() {
  const own = ++turn;
  const { state, key, frame } = explorer;
  clearTimeout(timer);
  asked = state.run;
  try {
    const pulse = await ask("pulse", { run: state.run, ...key, statistics: key && frame?.statistics === null });
    const outline =
      pulse.revision && pulse.revision !== explorer.outline?.revision ? await ask("outline", { run: pulse.run }) : null;
    if (own !== turn) return;
    showPulse(pulse);
    if (outline) adopt(outline);
    else if (pulse.statistics && frame === explorer.frame && same(key, explorer.key)) {
      frame.statistics = pulse.statistics;
      explorer.render();
    } else refreshPanels();
  } catch (error) {
    if (explorer.key) toast(error.message);
    else explorer.notice("This run cannot be opened", error.message);
  }
  if (own === turn) timer = setTimeout(poll, document.hidden ? 10 * POLL_MS : POLL_MS);
}

function showPulse(pulse) {
  const runs = pulse.runs.includes(pulse.run) || !pulse.run ? pulse.runs : [pulse.run, ...pulse.runs];
  fill(byId("run-picker"), [runs, pulse.run], () => [
    runs.length > 0 &&
      dropdown(
        "run",
        "Run",
        runs.map((run) => [run, run]),
        pulse.run,
      ),
  ]);
  if (pulse.notice) explorer.notice(...pulse.notice);
  const { runs: listed, jobs, finished, findings, chances } = pulse;
  news = { runs: listed, jobs, finished, findings, chances };
}

explorer.addEventListener("change", () => {
  if (explorer.state.run === asked) return;
  explorer.notice("Opening the run…");
  poll();
});
explorer.addEventListener("rest", () => {
  const { outline, state, key, epochs } = explorer;
  if (!key) return;
  const near = epochs
    .toSorted((a, b) => Math.abs(a - key.epoch) - Math.abs(b - key.epoch))
    .map((epoch) => ({ ...key, epoch }));
  const layers = outline.layers.map((layer) => resolve(outline, { ...state, layer }).key);
  frames.fetchAhead([...near.slice(0, 5), ...layers, ...near.slice(5)], state);
});

asked = explorer.state.run;
explorer.notice("Opening the run…");
const first = await early;
if (first) adopt(first);
else explorer.render();
poll();
