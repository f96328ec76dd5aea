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

/**
 * A field into which a threshold is typed, on one scale.
 * @type {(scale: string, limits: Record<string, number>, typed: (value: number) => void) => HTMLInputElement}
 */
function field(scale, limits, typed) {
  const look = { type: "number", step: "any", id: `threshold-${scale}`, ...limits };
  const input = /** @type {HTMLInputElement} */ (element("input", look));
  input.addEventListener("change", () => input.value && input.reportValidity() && typed(input.valueAsNumber));
  return input;
}

/**
 * A row is a threshold, its four counts, and with two classes its logit, which is null where it is infinite.
 * @type {(given: {rows: number[][], at: number, label: string}, explorer: Explorer) => HTMLElement[]}
 */
function control({ rows, at, label }, explorer) {
  const look = { type: "range", id: "threshold", "aria-label": "Threshold", max: rows.length - 1, value: at };
  const slider = /** @type {HTMLInputElement} */ (element("input", look));
  const probability = field("probability", { min: 0, max: 1 }, (threshold) => explorer.go({ threshold, logit: null }));
  const logit = field("logit", {}, (value) => explorer.go({ logit: value, threshold: 0.5 }));
  const counts = element("div", { id: "threshold-counts" });
  const show = () => {
    const [threshold, tp, fp, fn, tn, logOdds] = rows[slider.valueAsNumber];
    const [recall, precision] = [tp / (tp + fn), tp + fp ? tp / (tp + fp) : null];
    const figures = {
      ...{ found: whole(tp), missed: whole(fn), "false alarms": whole(fp), "rightly passed": whole(tn) },
      ...{ precision: precision === null ? "none" : percent(precision, 1), recall: percent(recall, 1) },
    };
    probability.value = String(+threshold.toPrecision(7));
    logit.value = Number.isFinite(logOdds) ? String(+logOdds.toPrecision(4)) : "";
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
  slider.addEventListener("change", () => explorer.go({ threshold: rows[slider.valueAsNumber][0], logit: null }));
  show();
  const scales = element(
    "div",
    { class: "bar" },
    element("label", {}, `Threshold: a probability of ${label} of at least `, probability),
    rows[0].length > 5 && element("label", {}, "which is a logit of ", logit),
  );
  return [scales, slider, counts];
}
