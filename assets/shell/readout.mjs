// The words around the graph: its frame and scores, what is hidden, the legend, and notices.
import { nameOfKey } from "#assets/model/state.mjs";
import { accountOf, percent, predictorOf, unusedBy, whole } from "#assets/model/words.mjs";
import { byId, element, fill, goButton, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer, Shown } from "#assets/shell/explorer.mjs" */
/** @import { Change, Outline } from "#assets/model/types.mjs" */

const MOST_LEGEND_ROWS = 60;
const MOST_CHIPS = 8;
const LONG_NAME = 28;

/**
 * @param {Explorer} explorer
 * @param {boolean} measuring Whether statistics that a frame lacks are on their way.
 */
export function bindReadout(explorer, measuring) {
  const [app, panel] = [byId("app"), byId("graph-panel")];
  explorer.addEventListener("change", () => mark(document.documentElement, "data-theme", explorer.view.theme ?? ""));
  explorer.addEventListener("wait", () => mark(app, "data-waiting", true));
  explorer.addEventListener("drawn", () => {
    const { shown, outline, problem } = explorer;
    mark(app, "data-waiting", false);
    mark(app, "data-empty", !shown);
    fill(byId("notice"), problem, () => (problem ? [element("h2", {}, problem[0]), element("p", {}, problem[1])] : []));
    if (!shown || !outline) {
      for (const id of ["slice-in-view", "community-filter", "filters", "counts", "invitation"])
        fill(byId(id), null, () => []);
      panel.removeAttribute("data-frame");
      return;
    }
    showScores(shown, outline, measuring);
    showLegend(shown);
    showFilters(shown, outline);
    showInvitation(shown, outline);
    write(byId("unused"), unusedBy(shown.view));
    const account = accountOf(shown.scene, shown, shown.view);
    fill(byId("counts"), account, () => [element("span", { title: account }, account)]);
    panel.dataset.frame = nameOfKey(shown.key);
  });
}

/** @type {(target: Element | null, text: string) => void} */
function write(target, text) {
  if (target && target.textContent !== text) target.textContent = text;
}

/** @type {(shown: Shown, outline: Outline, measuring: boolean) => void} */
function showScores({ key, view, frame }, { series, unit, few }, measuring) {
  const { metrics, statistics, support, errors } = frame;
  const hasEpochs = series.some(({ epochs }) => epochs.length > 1) || key.epoch > 0;
  write(byId("predictor"), predictorOf(key));
  write(byId("frame-name"), hasEpochs ? `${unit} ${key.epoch} · ${key.split}` : key.split);
  fill(byId("slice-in-view"), [view.slice, view.slice && support], () => {
    const title = `Only these ${whole(support.reduce((a, b) => a + b))} samples: ${view.slice}. Click for all`;
    const chip = goButton({ slice: null }, { class: "chip strong", id: "slice-chip", title }, `${view.slice} ×`);
    return view.slice === null ? [] : [chip];
  });

  const share = (/** @type {number | null} */ value) => (value === null ? null : percent(value, 1));
  const modularity = few || view.slice !== null ? null : metrics.modularity;
  const pending = measuring ? "…" : null;
  const chance = statistics ? statistics.chance?.toFixed(2) : pending;
  const figures = {
    accuracy: share(metrics.accuracy),
    balanced_accuracy: metrics.accuracy === null ? share(metrics.balanced_accuracy) : null,
    macro_f1: share(metrics.macro_f1),
    errors: errors === null ? null : whole(errors),
    modularity: modularity?.toFixed(2),
    chance: modularity === null ? null : chance,
  };
  for (const [name, text] of Object.entries(figures)) {
    mark(byId(`score-${name}`), "hidden", !text);
    write(byId(`score-${name}`).querySelector("b"), text ?? "");
  }
  const isChance = modularity !== null && statistics?.real === false;
  fill(byId("by-chance"), isChance, () => [
    isChance && element("span", { class: "warning" }, "Communities no better than chance"),
  ]);
}

/**
 * The three things to try first, as far as the run allows them.
 * @type {(shown: Shown, outline: Outline) => void}
 */
function showInvitation({ scene: { communities } }, { series, layers, unit, few }) {
  const hasEpochs = series.some(({ epochs }) => epochs.length > 1);
  const hasCommunities = !few && communities.length > 1;
  /** @type {(command: string, text: string, keys: string) => HTMLElement} */
  const offer = (command, text, keys) =>
    element("button", { class: "link", "data-do": command }, text, " ", element("kbd", {}, keys));
  fill(byId("invitation"), [hasEpochs, unit, layers.length > 1, hasCommunities], () => [
    hasEpochs && offer("play", `Play the ${unit}s`, "space"),
    layers.length > 1 && offer("layers", "Go through the layers", "↑ ↓"),
    hasCommunities && offer("follow", "Follow a community", "click its name"),
  ]);
}

/**
 * A community's name in parts, so that a long one wraps between its classes, or else after an underscore.
 * @param {string} name
 */
const breakable = (name) =>
  name
    .split(/(?<= ·) /)
    .flatMap((part, position) => [
      position > 0 && " ",
      element("span", {}, ...part.split(/(?<=_)/).flatMap((word) => [word, element("wbr")])),
    ]);

/** @param {Shown} shown */
function showLegend({ scene: { communities, groups, causes, focus }, view }) {
  /** @typedef {{name: string, colour: string, shape?: string}} Look */
  /** @type {(look: Look, size: number | string) => HTMLElement[]} */
  const entry = ({ name, colour, shape = "ellipse" }, size) => [
    element("i", { class: shape, style: `background:${colour}` }),
    element("span", { class: name.length > LONG_NAME ? "long" : null }, ...breakable(name)),
    element("small", {}, String(size)),
  ];
  /** @type {(change: Change, pressed: boolean, look: Look, size: number | string) => HTMLElement} */
  const row = (change, pressed, look, size) =>
    goButton(change, { class: "legend-row", "aria-pressed": pressed, title: look.name }, ...entry(look, size));
  const listed = communities.filter(({ id }, rank) => rank < MOST_LEGEND_ROWS || id === focus.community);
  const rows = listed.map(({ id, name, colour, size }) => [id, name, colour, size]);
  const inputs = [rows, communities.length, focus.community, view.only, view.colour, view.theme, causes];
  const more = (/** @type {number} */ count) =>
    count > 0 && element("p", { class: "muted" }, `and ${whole(count)} smaller`);
  fill(byId("community-filter"), inputs, () => [
    causes && element("h2", {}, "Causes of all errors"),
    ...(causes?.rows ?? []).map(({ name, colour, share }) =>
      element("div", { class: "legend-row cause-row", title: name }, ...entry({ name, colour, shape: "arrow" }, share)),
    ),
    causes && element("p", { class: "muted tested-in" }, `Tested in ${causes.frame}`),
    groups && element("h2", {}, String(view.colour)),
    ...[...(groups?.values() ?? [])].map((group) => {
      const pressed = String(group.members) === String(view.only);
      return row({ only: pressed ? [] : group.members }, pressed, group, group.members.length);
    }),
    element(
      "h2",
      {},
      `${communities.length ? whole(communities.length) : "No"} communit${communities.length === 1 ? "y" : "ies"}`,
    ),
    ...listed.map((each) => {
      const look = groups || causes ? { ...each, colour: "var(--line)" } : each;
      const attributes = { class: "legend-row", "aria-pressed": each.id === focus.community, title: each.name };
      const command = { "data-do": "follow", "data-with": JSON.stringify({ community: each.id }) };
      return element("button", { ...attributes, ...command }, ...entry(look, each.size));
    }),
    more(communities.length - listed.length),
  ]);
}

/** @type {(shown: Shown, outline: Outline) => void} */
function showFilters({ view: { only, around, picking, community, open, collapsed } }, { labels }) {
  /** @type {(change: Change, text: string, id?: string) => HTMLElement} */
  const chip = (change, text, id) => goButton(change, { class: id ? "chip strong" : "chip", id: id ?? null }, text);
  const picked = only.filter((index) => index in labels);
  fill(byId("filters"), [only, around, picking, community, collapsed && open], () => [
    picking.length > 0 &&
      chip({ only: picking, picking: [] }, `Show the ${picking.length} picked alone`, "show-picked"),
    ...(picked.length > MOST_CHIPS ? [] : picked).map((index) =>
      chip({ only: only.filter((other) => other !== index) }, `${labels[index]} ×`),
    ),
    (only.length > 0 || around !== null || community !== null) &&
      chip({ only: [], around: null, community: null }, "Show all classes", "show-all"),
    Boolean(collapsed && open.length) && chip({ open: [] }, "Collapse all", "collapse-all"),
  ]);
}
