// The controls of the picture. Each names the field of the state that it sets, in data-field or data-go.

import { byId, element, fill, goButton, percent } from "./dom.mjs";
import { isCollapsed } from "./scene.mjs";

const PRUNINGS = {
  top: "Top k per class",
  share: "Without the weakest",
  weight: "Minimum weight",
  significant: "Significant only",
};
const METHODS = { louvain: "Louvain", propagation: "Label propagation", infomap: "Infomap" };
const RANGES = {
  top: { min: 1, max: 10, step: 1, say: (value) => `k = ${value}` },
  share: { min: 0, max: 0.99, step: 0.01, say: (value) => `−${percent(value)}` },
  weight: { min: 0, max: 0.3, step: 0.005, say: (value) => `≥ ${percent(value, 1)}` },
  resolution: { min: 0.4, max: 3, step: 0.2, say: (value) => `γ = ${value}` },
};
const LAMBDAS = {
  0: "Probes fitted to the model's predictions: what it has learnt",
  1: "Probes fitted to the true labels: what could be told apart",
};

export function dropdown(field, label, options, chosen) {
  const option = ([value, text]) =>
    element("option", { value, selected: value === String(chosen ?? "") ? "" : null }, text);
  return element("select", { "data-field": field, "aria-label": label, id: `${field}-choice` }, ...options.map(option));
}

const row = (label, ...children) => element("div", { class: "control" }, element("span", {}, label), ...children);

function switches(field, label, values, chosen, titles = {}) {
  if (values.length < 2) return null;
  if (values.length > 4)
    return row(
      label,
      dropdown(
        field,
        label,
        values.map((value) => [String(value), String(value)]),
        chosen,
      ),
    );
  const buttons = values.map((value) =>
    goButton({ [field]: value }, { "aria-pressed": value === chosen, title: titles[value] ?? null }, String(value)),
  );
  return row(
    label,
    element("div", { class: "switch", id: `${field}-switch`, role: "group", "aria-label": label }, ...buttons),
  );
}

function range(field) {
  const { min, max, step } = RANGES[field];
  const input = element("input", {
    type: "range",
    min,
    max,
    step,
    "data-field": field,
    "aria-label": field,
    id: `${field}-range`,
  });
  return element("div", { class: "control" }, element("output", { for: input.id }), input);
}

/** Other methods of finding communities need the server, so an exported page is not `online`. */
export function showControls(outline, key, state, online) {
  const distinct = (name) =>
    [...new Set(outline.series.map((series) => series[name]))].filter((value) => value !== null);
  const [lambdas, splits, groupings] = [distinct("lam").sort(), distinct("split"), Object.keys(outline.groupings)];
  const lam = key.lam ?? state.lam ?? outline.first.lam;
  const collapsed = isCollapsed(outline, state);
  const host = byId("controls");
  fill(
    host,
    [lambdas, splits, groupings, lam, key.split, state.prune, state.colour, state.method, collapsed, state.open.length],
    () => [
      switches("lam", "λ", lambdas, lam, LAMBDAS),
      switches("split", "Split", splits, key.split),
      row("Edges", dropdown("prune", "Which edges to draw", Object.entries(PRUNINGS), state.prune)),
      state.prune in RANGES && range(state.prune),
      groupings.length > 0 &&
        row(
          "Colour",
          dropdown("colour", "Colour by", [["", "Community"], ...groupings.map((name) => [name, name])], state.colour),
        ),
      online && row("Method", dropdown("method", "Community method", Object.entries(METHODS), state.method)),
      online && state.method === "louvain" && range("resolution"),
      row(
        "Nodes",
        element(
          "div",
          { class: "switch", id: "nodes-switch" },
          goButton({ collapsed: false, open: [] }, { "aria-pressed": !collapsed }, "Classes"),
          goButton({ collapsed: true, open: [] }, { "aria-pressed": collapsed && !state.open.length }, "Collapsed"),
        ),
      ),
    ],
  );
  for (const input of host.querySelectorAll("input[type=range]")) {
    const { field } = input.dataset;
    if (Number(input.value) !== state[field]) input.value = state[field];
    const text = RANGES[field].say(state[field]);
    if (input.previousSibling.textContent !== text) input.previousSibling.textContent = text;
  }
  fill(byId("filters"), [state.only, state.alone, state.node, state.community, outline.revision], () => [
    ...(state.only.length > 8 ? [] : state.only).map((index) =>
      goButton(
        { only: state.only.filter((other) => other !== index) },
        { class: "chip", title: "Hide this class" },
        `${outline.labels[index]} ×`,
      ),
    ),
    (state.only.length > 0 || state.alone || state.community !== null) &&
      goButton(
        { only: [], alone: false, community: null },
        { class: "chip strong", id: "show-all" },
        "Show all classes",
      ),
  ]);
}
