// The Scores tab's threshold. It has every count beforehand, so dragging needs no server.
import { percent, whole } from "#assets/model/words.mjs";
import { globals } from "#assets/shell/dash.mjs";
import { all, byId, element, fill } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */

/** @param {Explorer} explorer */
export function bindThreshold(explorer) {
  const sheet = byId("sheet");
  const build = () => {
    const [host] = all("[data-counts]", sheet);
    if (host) fill(host, host.dataset.counts, () => control(JSON.parse(host.dataset.counts ?? ""), explorer));
  };
  new MutationObserver(build).observe(sheet, { childList: true, attributeFilter: ["data-shows"] });
}

/** @type {(given: {rows: number[][], at: number}, explorer: Explorer) => HTMLElement[]} */
function control({ rows, at }, explorer) {
  const look = { type: "range", id: "threshold", "aria-label": "Threshold", max: rows.length - 1, value: at };
  const slider = /** @type {HTMLInputElement} */ (element("input", look));
  const [label, counts] = [element("span"), element("div", { id: "threshold-counts" })];
  const show = () => {
    const [threshold, tp, fp, fn, tn] = rows[slider.valueAsNumber];
    const [recall, precision] = [tp / (tp + fn), tp + fp ? tp / (tp + fp) : null];
    const figures = {
      ...{ found: whole(tp), missed: whole(fn), "false alarms": whole(fp), "rightly passed": whole(tn) },
      ...{ precision: precision === null ? "none" : percent(precision, 1), recall: percent(recall, 1) },
    };
    label.replaceChildren("Threshold ", element("b", {}, String(threshold)));
    counts.replaceChildren(
      ...Object.entries(figures).map(([name, value]) =>
        element("div", {}, element("b", {}, value), " ", element("small", {}, name)),
      ),
    );
    const points = [
      [recall, precision],
      [fp / (fp + tn), recall],
    ];
    all("#curves .js-plotly-plot").forEach((plot, index) =>
      globals.Plotly.restyle(plot, { x: [[points[index][0]]], y: [[points[index][1]]] }, 0),
    );
  };
  slider.addEventListener("input", show);
  slider.addEventListener("change", () => explorer.go({ threshold: rows[slider.valueAsNumber][0] }));
  show();
  return [element("label", {}, label, slider), counts];
}
