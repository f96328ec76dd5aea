// Turning clicks, keys and the play button into changes of the view.
import { asCentre } from "#assets/graph/camera.mjs";
import { byId } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @typedef {Record<string, (given: any, control: HTMLElement) => unknown>} Commands */

const PLAY_MS = 520;
const LONGEST_FILM_MS = 15000;
/** @type {Record<string, ["epoch" | "layer", number]>} */
const ARROWS = { ArrowLeft: ["epoch", -1], ArrowRight: ["epoch", 1], ArrowDown: ["layer", -1], ArrowUp: ["layer", 1] };
const TYPED_IN = "input:not([readonly], [type=range], [type=radio], [type=checkbox]), textarea, [data-expanded]";

/** Someone who moves the focus with Tab means the keys for the control. After a click, they are for scrubbing. */
let tabbing = false;

export function releaseFocus() {
  const focused = document.activeElement;
  if (!tabbing && focused instanceof HTMLElement && !focused.closest(".typed")) focused.blur();
}

export const isPlaying = () => byId("play").getAttribute("aria-pressed") === "true";

/**
 * @param {Explorer} explorer
 * @param {Commands} commands What the further values of data-do do. "escape" closes something, and says if it did.
 */
export function listen(explorer, commands = {}) {
  const { stage } = explorer;
  /** @type {Commands} */
  const every = {
    play: player(explorer),
    theme: () => explorer.go({ theme: explorer.view.theme === "dark" ? "light" : "dark" }),
    zoom: ({ by }) => {
      const [zoom, x, y] = explorer.state.camera ?? asCentre(stage.camera, stage.width, stage.height);
      explorer.go({ camera: [Number((zoom * by).toPrecision(3)), x, y] });
    },
    fit: () => explorer.go({ camera: null, moved: [] }),
    layers: () => {
      const { outline, key } = explorer;
      if (outline && key && !explorer.step("layer", 1)) explorer.go({ layer: outline.layers[0] });
    },
    follow: ({ community }) => explorer.follow(community),
    ...commands,
  };
  document.addEventListener("click", (event) => {
    const control = event
      .composedPath()
      .find((each) => each instanceof HTMLElement && (each.dataset.go || each.dataset.do));
    if (!(control instanceof HTMLElement)) return;
    releaseFocus();
    if (control.dataset.go) explorer.go(JSON.parse(control.dataset.go));
    else every[control.dataset.do ?? ""](JSON.parse(control.dataset.with ?? "{}"), control);
  });
  /** @type {(kind: string, hear: (target: HTMLElement, event: any) => unknown) => void} */
  const on = (kind, hear) =>
    document.addEventListener(kind, (event) => event.target instanceof HTMLElement && hear(event.target, event), true);
  document.addEventListener("pointerdown", () => (tabbing = false), true);
  on("pointerdown", (target) => (explorer.held ||= target.closest("#scrubber .track") !== null));
  for (const end of ["pointerup", "pointercancel"])
    document.addEventListener(end, () => (explorer.held = isPlaying()), true);

  on("keydown", (target, /** @type {KeyboardEvent} */ event) => {
    const { key } = event;
    const slider = target.closest("#epoch-slider, #layer-slider");
    tabbing ||= key === "Tab";
    if (key === "Escape") {
      if (target.matches(TYPED_IN)) setTimeout(() => target.blur());
      else if (!every.escape?.({}, target))
        explorer.go(explorer.state.sample ? { sample: null } : { node: null, edge: null, picking: [] });
      return;
    }
    const claimed = target.matches(TYPED_IN) || (tabbing && target !== document.body && !slider);
    if (claimed || event.altKey || event.ctrlKey || event.metaKey) return;
    if (key in ARROWS) explorer.step(slider?.id === "layer-slider" ? "layer" : ARROWS[key][0], ARROWS[key][1]);
    else if (key === " ") every.play({}, target);
    else return;
    if (!slider) releaseFocus();
    event.preventDefault();
    event.stopPropagation();
  });
}

/** @param {Explorer} explorer */
function player(explorer) {
  let timer = 0;
  const toggle = () => {
    const { epochs, key } = explorer;
    clearInterval(timer);
    explorer.held = !isPlaying() && epochs.length > 1;
    byId("play").setAttribute("aria-pressed", String(explorer.held));
    if (!explorer.held) return;
    if (key?.epoch === epochs.at(-1)) explorer.go({ epoch: epochs[0] });
    const pause = Math.max(100, Math.min(PLAY_MS, LONGEST_FILM_MS / epochs.length));
    // A frame that is slow to come is waited for, not skipped.
    const isShown = () => explorer.problem !== null || explorer.shown?.key.epoch === explorer.key?.epoch;
    timer = window.setInterval(() => isShown() && (explorer.step("epoch", 1) || toggle()), pause);
  };
  return toggle;
}
