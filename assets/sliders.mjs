// Keeping Dash's two sliders, and the cursors of the timelines, in step with the view.

import { byId } from "./dom.mjs";
import { same } from "./state.mjs";

const MOST_MARKS = 16;
const LONGEST_MARK = 14;

function epochScale(epochs) {
  const every = Math.ceil(epochs.length / MOST_MARKS);
  const marks = Object.fromEntries(epochs.filter((_, at) => at % every === 0).map((epoch) => [epoch, String(epoch)]));
  return { min: epochs[0], max: Math.max(epochs.at(-1), epochs[0] + 1), marks, disabled: epochs.length < 2 };
}

function layerScale(layers) {
  const every = Math.ceil(layers.length / 6);
  const short = (name) => (name.length > LONGEST_MARK ? `…${name.slice(1 - LONGEST_MARK + 4)}` : name);
  const marks = Object.fromEntries(layers.flatMap((name, at) => (at % every ? [] : [[at, short(name)]])));
  return { min: 0, max: Math.max(layers.length - 1, 1), marks, disabled: layers.length < 2 };
}

export function placeCursors(epoch) {
  for (const cursor of document.querySelectorAll(".timeline .cursor")) cursor.style.setProperty("--epoch", epoch);
}

const trackOf = (id) => byId(id.replace("slider", "track"));

/** A step through Dash costs more than drawing the frame, so drags are read here and Dash is told at rest. */
function drag(track, moved) {
  let span = null;
  const move = ({ clientX }) => span && moved(Math.min(Math.max((clientX - span.left) / span.width, 0), 1));
  track.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    span = track.querySelector(".dash-slider-root")?.getBoundingClientRect();
    track.setPointerCapture(event.pointerId);
    track.querySelector("[role=slider]")?.focus({ focusVisible: false });
    move(event);
  });
  track.addEventListener("pointermove", move);
  track.addEventListener("lostpointercapture", () => (span = null));
  for (const kind of ["pointerdown", "pointermove", "pointerup", "click"]) {
    track.addEventListener(kind, (event) => event.stopPropagation());
  }
}

/** Returns the function that Dash calls with the sliders' values. */
export function bindSliders(explorer, setProps) {
  const shown = { "epoch-slider": {}, "layer-slider": {} };
  const update = (id, props) => {
    const news = Object.entries(props).filter(([name, value]) => !same(shown[id][name], value));
    if (news.length) setProps(id, Object.fromEntries(news));
    Object.assign(shown[id], props);
  };
  const scales = () => {
    const { key, epochs, outline } = explorer;
    return Object.entries({
      "epoch-slider": { ...epochScale(epochs), value: key.epoch },
      "layer-slider": { ...layerScale(outline.layers), value: outline.layers.indexOf(key.layer) },
    });
  };
  explorer.addEventListener("change", () => {
    placeCursors(explorer.key?.epoch);
    for (const [id, { value, ...scale }] of explorer.key ? scales() : []) {
      if (!same(scale.marks, shown[id].marks) || scale.max !== shown[id].max) update(id, { ...scale, value });
      trackOf(id).style.setProperty("--at", (value - scale.min) / (scale.max - scale.min));
    }
  });
  explorer.addEventListener("rest", () => explorer.key && scales().forEach(([id, props]) => update(id, props)));
  for (const [id, scale] of Object.entries(shown)) {
    drag(trackOf(id), (share) => {
      const value = Math.round(scale.min + share * (scale.max - scale.min));
      if (!explorer.key || scale.disabled) return;
      explorer.go(id === "epoch-slider" ? { epoch: value } : { layer: explorer.outline.layers[value] });
    });
  }

  byId("timelines").addEventListener("click", ({ target, clientX }) => {
    const area = target.closest(".timeline")?.querySelector(".plot-area");
    if (!area || target.closest("select")) return;
    const { left, width } = area.getBoundingClientRect();
    const [low, high] = ["--low", "--high"].map((name) => Number(area.style.getPropertyValue(name)));
    const wanted = low + ((clientX - left) / width) * (high - low);
    explorer.go({ epoch: explorer.epochs.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a)) });
  });

  return (epoch, layer) => {
    if (!explorer.key) return;
    const change = {};
    if (epoch !== shown["epoch-slider"].value) change.epoch = shown["epoch-slider"].value = epoch;
    if (layer !== shown["layer-slider"].value)
      change.layer = explorer.outline.layers[(shown["layer-slider"].value = layer)];
    explorer.go(change);
  };
}
