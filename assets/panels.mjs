// Telling the server's panels about the view. Each hears only of the fields that it depends on.

import { byId } from "./dom.mjs";
import { placeCursors } from "./sliders.mjs";
import { same } from "./state.mjs";
import { growTrees } from "./trees.mjs";

const FRAME = ["run", "revision", "epoch", "layer", "lam", "split", "theme"];
const DETECTION = ["method", "resolution"];
const TABS = {
  graph: [],
  matrix: [...FRAME, ...DETECTION, "community", "only", "node", "edge"],
  heatmap: [...FRAME, "metric"],
  flow: [...FRAME, "across", "community"],
  classes: [...FRAME, "community", "only", "node"],
  probes: FRAME,
  compare: [...FRAME, "vs_run", "vs_epoch", "vs_layer", "vs_lam", "seeds", "vs_seeds", "runs"],
  taxonomy: [...FRAME, "taxonomy", "source", "clustering", "vs_run", "runs", "finished"],
};

function fieldsOf({ tab, node, edge }) {
  return {
    timelines: ["run", "revision", "layer", "lam", "split", "theme", "grouping", "chances"],
    detail:
      node === null && edge === null
        ? ["run", "revision", "findings"]
        : [...FRAME, ...DETECTION, "node", "edge", "alone", "only", "change", "experiment", "finished", "measured"],
    work: ["run", "revision", "finished"],
    sheet: ["tab", ...(TABS[tab] ?? [])],
  };
}

/** Returns the function that brings the panels up to date. `news()` gives what the server last reported. */
export function bindPanels(explorer, setProps, news) {
  const sent = {};
  const send = (panel, view) => {
    if (!same(sent[panel], view)) setProps(`${panel}-view`, { data: (sent[panel] = view) });
  };
  const refresh = () => {
    const { state, key, outline, theme, frame } = explorer;
    if (explorer.stage.moving) return;
    const known = {
      ...state,
      ...key,
      ...news(),
      theme,
      revision: outline?.revision,
      measured: Boolean(frame?.statistics),
    };
    known.lam ??= state.lam;
    send("jobs", known.jobs ?? null);
    for (const [panel, fields] of Object.entries(fieldsOf(state))) {
      send(panel, key && Object.fromEntries(fields.map((field) => [field, known[field] ?? null])));
    }
  };
  explorer.addEventListener("rest", () => setTimeout(refresh, 0));
  explorer.addEventListener("change", () => {
    const tab = explorer.state.tab in TABS ? explorer.state.tab : "graph";
    if (byId("centre").dataset.tab === tab) return;
    byId("centre").dataset.tab = tab;
    for (const button of byId("tabs").children) button.setAttribute("aria-pressed", button.id === `tab-${tab}`);
  });

  new MutationObserver(() => placeCursors(explorer.key?.epoch)).observe(byId("timelines"), { childList: true });
  new MutationObserver(growTrees).observe(byId("sheet"), {
    childList: true,
    subtree: true,
    attributeFilter: ["data-tree"],
  });
  // Dash's clickData drops the customdata of heat maps and flow diagrams, so Plotly is asked directly.
  document.addEventListener("pointerover", ({ target }) => {
    const plot = target.closest?.("#sheet .js-plotly-plot, #detail .js-plotly-plot");
    if (!plot?.on || plot.opensViews) return;
    plot.opensViews = true;
    plot.on("plotly_click", ({ points }) => {
      const change = [points?.[0]?.customdata].flat()[0];
      if (change) explorer.go(JSON.parse(change));
    });
  });
  return refresh;
}
