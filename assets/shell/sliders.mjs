// Keeping Dash's two sliders, and the cursors of the timelines, in step with the view.
import { scaleOf } from "#assets/model/slider.mjs";
import { nearest, same } from "#assets/model/state.mjs";
import { setProps } from "#assets/shell/dash.mjs";
import { all, byId, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */

const MARK_PIXELS = { epoch: 30, layer: 58 };
const LONGEST_MARK = 10;
const FIELDS = /** @type {const} */ (["epoch", "layer"]);

/** @param {string} name */
const shortened = (name) => (name.length > LONGEST_MARK ? `…${name.slice(2 - LONGEST_MARK)}` : name);

/**
 * A step through Dash costs more than drawing the frame, so drags are read here and Dash is told at rest.
 * @type {(track: HTMLElement, moved: (share: number) => void) => void}
 */
function drag(track, moved) {
  /** @type {DOMRect | undefined} */
  let span;
  const move = (/** @type {PointerEvent} */ { clientX }) =>
    span && moved(Math.min(Math.max((clientX - span.left) / span.width, 0), 1));
  track.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    span = track.querySelector(".dash-slider-root")?.getBoundingClientRect();
    track.setPointerCapture(event.pointerId);
    all("[role=slider]", track)[0]?.focus(/** @type {FocusOptions} */ ({ focusVisible: false }));
    move(event);
  });
  track.addEventListener("pointermove", move);
  track.addEventListener("lostpointercapture", () => (span = undefined));
  for (const kind of ["pointerdown", "pointermove", "pointerup", "click"]) {
    track.addEventListener(kind, (event) => event.stopPropagation());
  }
}

/**
 * Returns the function that Dash calls with the sliders' values.
 * @param {Explorer} explorer
 */
export function bindSliders(explorer) {
  /** @type {Record<string, {scale?: ReturnType<typeof scaleOf>, value?: number, width: number}>} */
  const told = { epoch: { width: 400 }, layer: { width: 300 } };
  /** @type {(field: "epoch" | "layer") => (number | string)[]} */
  const stopsOf = (field) => (field === "epoch" ? explorer.epochs : (explorer.outline?.layers ?? []));
  const placeCursors = () =>
    all(".timeline .cursor").forEach(({ style }) => style.setProperty("--epoch", String(explorer.key?.epoch)));
  const show = (/** @type {boolean} */ resting) => {
    placeCursors();
    for (const field of FIELDS) {
      if (!explorer.key) return;
      const [stops, own] = [stopsOf(field), told[field]];
      const room = Math.floor(own.width / MARK_PIXELS[field]) + 1;
      const scale = scaleOf(stops, room, field === "layer" ? shortened : String);
      const at = stops.indexOf(explorer.key[field]);
      const value = scale.min + at * scale.step;
      if (!same(scale, own.scale) || (resting && value !== own.value)) {
        setProps(`${field}-slider`, { ...scale, value });
        Object.assign(own, { scale, value });
      }
      const [thumb] = all("[role=slider]", byId(`${field}-track`));
      mark(thumb ?? null, "aria-labelledby", `${field}-label`);
      mark(thumb ?? null, "aria-valuetext", String(explorer.key[field]));
      byId(`${field}-track`).style.setProperty("--at", String(at / Math.max(stops.length - 1, 1)));
    }
  };
  explorer.addEventListener("change", () => show(false));
  explorer.addEventListener("rest", () => show(true));
  new MutationObserver(placeCursors).observe(byId("timelines"), { childList: true, attributeFilter: ["data-shows"] });

  for (const field of FIELDS) {
    const track = byId(`${field}-track`);
    drag(track, (share) =>
      explorer.go({ [field]: stopsOf(field)[Math.round(share * (stopsOf(field).length - 1))] ?? null }),
    );
    new ResizeObserver(([{ contentRect }]) => {
      told[field].width = contentRect.width || told[field].width;
      show(false);
    }).observe(track);
  }
  byId("timelines").addEventListener("click", ({ target, clientX }) => {
    const plot = target instanceof Element && target.closest(".js-plotly-plot");
    const [area] = plot ? all(".plot-area", plot.closest(".timeline") ?? plot) : [];
    if (!area) return;
    const { left, width } = area.getBoundingClientRect();
    const [low, high] = ["--low", "--high"].map((name) => Number(area.style.getPropertyValue(name)));
    explorer.go({ epoch: nearest(explorer.epochs, low + ((clientX - left) / width) * (high - low)) });
  });

  return (/** @type {number[]} */ ...values) =>
    FIELDS.forEach((field, at) => {
      const { scale, value } = told[field];
      const stop = scale && stopsOf(field)[(values[at] - scale.min) / scale.step];
      if (stop === undefined || values[at] === value) return;
      told[field].value = values[at];
      explorer.go({ [field]: stop });
    });
}
