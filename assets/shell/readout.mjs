// The words around the graph: its frame and scores, what is hidden, the legend, and notices.
import { nameOfKey } from "#assets/model/state.mjs";
import { accountOf, capitalised, percent, whole } from "#assets/model/words.mjs";
import { byId, element, fill, goButton, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer, Shown } from "#assets/shell/explorer.mjs" */
/** @import { Change, Outline } from "#assets/model/types.mjs" */

const MOST_LEGEND_ROWS = 60;
const MOST_CHIPS = 8;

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
      for (const id of ["scores", "community-filter", "filters", "counts"]) fill(byId(id), null, () => []);
      panel.removeAttribute("data-frame");
      return;
    }
    showScores(shown, outline, measuring);
    showLegend(shown);
    showFilters(shown, outline);
    const account = accountOf(shown.scene, shown, shown.view);
    fill(byId("counts"), account, () => [element("span", { title: account }, account)]);
    panel.dataset.frame = nameOfKey(shown.key);
  });
}

/** @type {(shown: Shown, outline: Outline, measuring: boolean) => void} */
function showScores({ key, view, frame: { metrics, statistics, support } }, { series, layers, unit, few }, measuring) {
  const score = (/** @type {string} */ name, /** @type {string} */ value) =>
    element("span", { class: "score" }, `${name} `, element("b", {}, value));
  const { accuracy, balanced_accuracy: balanced, macro_f1: f1 } = metrics;
  const modularity = few || view.slice !== null ? null : metrics.modularity;
  const chance = statistics ? statistics.chance?.toFixed(2) : measuring && "…";
  const where = [
    (series.some(({ epochs }) => epochs.length > 1) || key.epoch > 0) && `${capitalised(unit)} ${key.epoch}`,
    layers.length > 1 && key.layer,
    key.lam !== null && `λ = ${key.lam}`,
    key.split,
  ];
  const text = where.filter(Boolean).join(" · ");
  fill(byId("scores"), [text, view.slice, metrics, chance, statistics?.real], () => [
    element("b", { class: "where", title: text }, text),
    view.slice !== null &&
      goButton(
        { slice: null },
        {
          class: "chip strong",
          id: "slice-chip",
          title: `Only these ${whole(support.reduce((a, b) => a + b))} samples: ${view.slice}. Click for all`,
        },
        `${view.slice} ×`,
      ),
    accuracy !== null ? score("accuracy", percent(accuracy, 1)) : score("balanced accuracy", percent(balanced ?? 0, 1)),
    f1 !== null && score("macro-F1", percent(f1, 1)),
    modularity !== null && score("modularity", modularity.toFixed(2)),
    modularity !== null && chance ? score("by chance", chance) : null,
    modularity !== null &&
      statistics?.real === false &&
      element("span", { class: "warning" }, "Communities no better than chance"),
  ]);
}

/** @param {Shown} shown */
function showLegend({ scene: { communities, groups, causes }, followed, view }) {
  /** @typedef {{name: string, colour: string, shape?: string}} Look */
  /** @type {(look: Look, size: number | string) => HTMLElement[]} */
  const entry = ({ name, colour, shape = "ellipse" }, size) => [
    element("i", { class: shape, style: `background:${colour}` }),
    element("span", {}, name),
    element("small", {}, String(size)),
  ];
  /** @type {(change: Change, pressed: boolean, look: Look, size: number | string) => HTMLElement} */
  const row = (change, pressed, look, size) =>
    goButton(change, { class: "legend-row", "aria-pressed": pressed, title: look.name }, ...entry(look, size));
  const listed = communities.filter(({ id }, rank) => rank < MOST_LEGEND_ROWS || id === view.community);
  const absent = followed && !communities.some(({ id }) => id === followed.id) ? followed : null;
  const rows = listed.map(({ id, name, colour, size }) => [id, name, colour, size]);
  const inputs = [rows, communities.length, absent?.id, view.community, view.only, view.colour, view.theme, causes];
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
      const pressed = each.id === view.community;
      return row(
        { community: pressed ? null : each.id },
        pressed,
        groups || causes ? { ...each, colour: "var(--line)" } : each,
        each.size,
      );
    }),
    more(communities.length - listed.length),
    absent && element("p", { class: "muted" }, `${absent.name}: not in this frame`),
  ]);
}

/** @type {(shown: Shown, outline: Outline) => void} */
function showFilters({ view: { only, alone, community, open, collapsed }, followed }, { labels }) {
  /** @type {(change: Change, text: string, id?: string) => HTMLElement} */
  const chip = (change, text, id) => goButton(change, { class: id ? "chip strong" : "chip", id: id ?? null }, text);
  const picked = only.filter((index) => index in labels);
  fill(byId("filters"), [only, alone, followed?.name, community, collapsed && open], () => [
    ...(picked.length > MOST_CHIPS ? [] : picked).map((index) =>
      chip({ only: only.filter((other) => other !== index) }, `${labels[index]} ×`),
    ),
    (only.length > 0 || alone || community !== null) &&
      chip({ only: [], alone: false, community: null }, "Show all classes", "show-all"),
    Boolean(collapsed && open.length) && chip({ open: [] }, "Collapse all", "collapse-all"),
  ]);
}
