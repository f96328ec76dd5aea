// The bridge to Dash's components: giving them values, and hearing of those that the user gives them.
import { parsed, same } from "#assets/model/state.mjs";
import { showControls, showTabs } from "#assets/shell/controls.mjs";
import { byId } from "#assets/shell/dom.mjs";
import { releaseFocus } from "#assets/shell/inputs.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Field } from "#assets/model/types.mjs" */

/** What Dash, its components and Plotly keep on the window. */
export const globals = /** @type {any} */ (window);

/** @type {(id: string | object, props: object) => void} */
export const setProps = (id, props) => globals.dash_clientside.set_props(id, props);

/** Plotly takes half a second to start, which is better spent before the first frame than under the user's hand. */
export function loadPlotly() {
  const script = Object.assign(document.createElement("script"), {
    src: new URL("../../_dash-component-suites/plotly/package_data/plotly.min.js", import.meta.url),
  });
  document.head.append(script);
  return new Promise((done) => (script.onload = script.onerror = done));
}

/**
 * Returns the function that Dash calls when a control's value changes, whoever changed it.
 * @param {Explorer} explorer
 */
export function bindControls(explorer) {
  /** @type {Map<string, unknown>} The value that each of the sidebar's widgets has. */
  const held = new Map();
  let theme = "";
  const show = () => {
    showTabs(explorer);
    showControls(explorer, (control, field, value) => {
      const own = control.querySelector("[role=slider]") ? value : String(value ?? "");
      if (!same(held.get(field), own)) setProps({ field, place: "sidebar" }, { value: own });
      held.set(field, own);
    });
    if (theme !== explorer.view.theme) setProps("mantine", { forceColorScheme: (theme = explorer.view.theme ?? "") });
  };
  explorer.addEventListener("change", show);
  // The label of that pruning counts what is drawn.
  explorer.addEventListener("drawn", () => explorer.view.prune === "share" && show());
  new MutationObserver(() => {
    held.clear();
    show();
  }).observe(byId("controls"), { childList: true, attributeFilter: ["data-shows"] });

  return (/** @type {unknown} */ value, /** @type {{field: Field, place: string}} */ { field, place }) => {
    if (value === null || value === undefined || (place === "sidebar" && same(value, held.get(field)))) return;
    if (place === "sidebar") held.set(field, value);
    releaseFocus();
    explorer.go({ [field]: parsed(field, [value].flat().map(String)) });
  };
}
