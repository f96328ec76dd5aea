// Showing each control where it acts, with the view's value. controls.py and the tabs declare them.
import { TABS } from "#schema";
import { hiddenShareOf } from "#assets/model/scene.mjs";
import { holds } from "#assets/model/state.mjs";
import { capitalised, percent } from "#assets/model/words.mjs";
import { all, byId, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Field, State } from "#assets/model/types.mjs" */

/**
 * @param {Explorer} explorer
 * @param {(control: HTMLElement, field: Field, value: unknown) => void} show Gives a control's widget its value.
 */
export function showControls({ view, outline, epochs, shown }, show) {
  const { inputs, stage, timelines } = TABS[view.tab];
  const staged = stage !== null && holds(stage, view);
  for (const control of all("#controls [data-choice]")) {
    const [field, { when = "{}", label = "" }] = [/** @type {Field} */ (control.dataset.choice), control.dataset];
    const value = view[field];
    const text = label
      .replace("{value}", String(value))
      .replace("{percent}", `${+(100 * Number(value)).toFixed(1)}%`)
      .replace("{hidden}", percent(shown ? hiddenShareOf(shown.scene) : 0));
    const [caption] = all(".control-label", control);
    mark(control, "hidden", !outline || !inputs.includes(field) || !holds(JSON.parse(when), view));
    if (caption && caption.textContent !== text) caption.textContent = text;
    show(control, field, value);
  }
  const moves = { epoch: epochs.length > 1, layer: (outline?.layers.length ?? 0) > 1 && inputs.includes("layer") };
  const [label] = all("#epoch-label");
  if (label && outline && label.textContent?.toLowerCase() !== outline.unit)
    label.textContent = capitalised(outline.unit);
  mark(byId("slices"), "hidden", !inputs.includes("slice"));
  mark(byId("epoch-control"), "hidden", !moves.epoch);
  mark(byId("play"), "hidden", !moves.epoch);
  mark(byId("layer-control"), "hidden", !moves.layer);
  mark(byId("scrubber"), "hidden", !moves.epoch && !moves.layer);
  mark(byId("timelines"), "hidden", !moves.epoch || !timelines);
  mark(byId("community-filter"), "hidden", !inputs.includes("community") || (!staged && !!outline?.few));
  mark(byId("filters"), "hidden", !inputs.includes("community"));
  mark(byId("centre"), "data-tab", view.tab);
  mark(byId("centre"), "data-staged", staged);
  mark(byId("graph-panel"), "inert", !staged);
}

/** @param {Explorer} explorer */
export function showTabs({ view, outline }) {
  const own = TABS[view.tab];
  for (const button of all("#tabs button, #subtabs button")) {
    /** @type {State["tab"]} */
    const name = JSON.parse(button.dataset.go ?? "").tab;
    const [within, related] = [button.parentElement?.id === "subtabs", TABS[name].section === own.section];
    mark(button, "aria-pressed", String(within ? name === view.tab : related));
    mark(button, "hidden", within ? !related : !related && !outline?.tabs.includes(name));
  }
  const staged = own.stage !== null && holds(own.stage, view);
  for (const button of all("[id^=export-picture-]")) mark(button, "hidden", !staged && !own.figures);
  mark(byId("export-rows-csv"), "hidden", !own.table);
  for (const button of all("[id^=export-drawn-]")) mark(button, "hidden", view.tab !== "graph");
  mark(byId("sliced-tables"), "hidden", view.slice === null);
}
