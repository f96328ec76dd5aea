// Keeping Dash's two sliders, and the cursors of the timelines, in step with the view.

import { byId } from "./dom.mjs";
import { same } from "./state.mjs";

const MOST_MARKS = 16;
const LONGEST_MARK = 14;
const CATCH_UP_MS = 90;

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

/** Returns the function that Dash calls with the sliders' values. */
export function bindSliders(explorer, setProps) {
  const shown = { "epoch-slider": {}, "layer-slider": {} };
  let timer = null;
  const update = (id, props) => {
    const news = Object.entries(props).filter(([name, value]) => !same(shown[id][name], value));
    if (news.length) setProps(id, Object.fromEntries(news));
    Object.assign(shown[id], props);
  };
  const follow = () => {
    const { key, epochs, outline } = explorer;
    timer = null;
    if (!key) return;
    const dragging = explorer.held && byId("play").getAttribute("aria-pressed") !== "true";
    update("epoch-slider", { ...epochScale(epochs), ...(!dragging && { value: key.epoch }) });
    update("layer-slider", { ...layerScale(outline.layers), value: outline.layers.indexOf(key.layer) });
  };
  explorer.addEventListener("drawn", () => {
    placeCursors(explorer.key?.epoch);
    timer ??= setTimeout(follow, CATCH_UP_MS);
  });
  explorer.addEventListener("rest", follow);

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
