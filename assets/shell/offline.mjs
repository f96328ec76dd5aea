// The entry point of an exported page, whose frames lie inside it.
import cytoscape from "cytoscape";
import { STYLESHEET } from "#schema";
import { matchesOf } from "#assets/model/search.mjs";
import { differsLittle, nameOfKey, parsed, toQuery } from "#assets/model/state.mjs";
import { showControls } from "#assets/shell/controls.mjs";
import { all, byId, element, mark } from "#assets/shell/dom.mjs";
import { Explorer } from "#assets/shell/explorer.mjs";
import { listen, releaseFocus } from "#assets/shell/inputs.mjs";
import { bindPlainTable } from "#assets/shell/plain-table.mjs";
import { bindPointer, reveal } from "#assets/shell/pointer.mjs";
import { bindReadout } from "#assets/shell/readout.mjs";
import { bindTrees } from "#assets/shell/trees.mjs";
/** @import { Field, Frame, Key, Outline, State } from "#assets/model/types.mjs" */

const packed = Uint8Array.from(atob(byId("content").textContent ?? ""), (character) => character.charCodeAt(0));
/** @type {{outline: Outline, state: State, frames: {key: Key, frame: Frame}[]}} */
const content = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const { outline } = content;
const frames = Object.fromEntries(content.frames.map(({ key, frame }) => [nameOfKey(key), frame]));
const explorer = new Explorer({
  frame: (key) => frames[nameOfKey(key)],
  followed: () => [],
});
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

const cy = cytoscape({
  ...{ container: byId("graph"), style: STYLESHEET, layout: { name: "preset", fit: false } },
  ...{ minZoom: 0.005, maxZoom: 8, autounselectify: true },
});
bindReadout(explorer, false);
bindPointer(explorer, { instance: () => cy, give: (elements) => cy.batch(() => cy.remove("*") && cy.add(elements)) });
listen(explorer);
bindPlainTable(byId("class-table"), input("table-search"));
bindTrees(explorer);

// The other tabs hold only the exported view. So opening one goes back to that, and leaving that opens the graph.
const tabs = all("#tabs button");
for (const button of tabs) {
  const tab = /** @type {State["tab"]} */ (button.dataset.tab);
  const { theme, ...exported } = content.state;
  button.dataset.go = JSON.stringify(
    tab === "graph" ? { tab } : { ...exported, tab, ...(tab !== "classes" && { theme }) },
  );
}
explorer.addEventListener("change", () => {
  const { state } = explorer;
  for (const button of tabs) mark(button, "aria-pressed", String(button.dataset.tab === state.tab));
  for (const sheet of all("[data-sheet]")) mark(sheet, "hidden", sheet.dataset.sheet !== state.tab);
  const isExported = differsLittle({ ...content.state, tab: state.tab, theme: state.theme }, state);
  if (state.tab !== "graph" && !isExported) queueMicrotask(() => explorer.go({ tab: "graph" }));
});

explorer.addEventListener("change", () => {
  const metric = explorer.state.rank_by ?? byId("plans").dataset.default;
  for (const plan of all(".plan")) mark(plan, "hidden", plan.dataset.metric !== metric);
});

for (const field of /** @type {const} */ (["epoch", "layer"])) {
  const slider = input(`${field}-slider`);
  /** @returns {(number | string)[]} */
  const stops = () => (field === "epoch" ? explorer.epochs : outline.layers);
  slider.addEventListener("input", () => explorer.go({ [field]: stops()[slider.valueAsNumber] }));
  explorer.addEventListener("change", () =>
    Object.assign(slider, { max: stops().length - 1, value: stops().indexOf(explorer.view[field] ?? "") }),
  );
}
for (const control of all("#controls [data-choice]")) {
  const field = /** @type {Field} */ (control.dataset.choice);
  const widget = /** @type {HTMLInputElement} */ (control.lastChild);
  widget.addEventListener("input", () => explorer.go({ [field]: parsed(field, [widget.value]) }));
  widget.addEventListener("change", releaseFocus);
}
for (const event of ["change", "drawn"]) {
  explorer.addEventListener(event, () =>
    showControls(explorer, (control, _, value) => Object.assign(control.lastChild ?? {}, { value: value ?? "" })),
  );
}

const search = input("class-search");
byId("class-names").append(
  ...outline.labels.map((label, at) => element("option", { value: outline.names[at] ?? label })),
);
search.addEventListener("change", () => {
  const [found] = matchesOf(outline, search.value);
  if (!found) return;
  reveal(explorer, found.index);
  search.value = "";
  search.blur();
});

Object.assign(window, { atlas: explorer });
if (!location.search) {
  explorer.state = content.state;
  history.replaceState(null, "", toQuery(content.state));
}
explorer.open({ ...outline, run: null });
