// Turning clicks, form controls, keys and the play button into changes of the view.

import { byId } from "./dom.mjs";
import { parsed } from "./state.mjs";

const PLAY_MS = 520;
const LONGEST_FILM_MS = 15000;
const ARROWS = { ArrowLeft: ["epoch", -1], ArrowRight: ["epoch", 1], ArrowDown: ["layer", -1], ArrowUp: ["layer", 1] };

/** `commands` maps the further values of data-do to functions. */
export function listen(explorer, commands = {}) {
  const play = player(explorer);
  const all = {
    play,
    theme: () => explorer.go({ theme: explorer.theme === "dark" ? "light" : "dark" }),
    "zoom-in": () => explorer.stage.zoomBy(1.5),
    "zoom-out": () => explorer.stage.zoomBy(1 / 1.5),
    fit: () => {
      explorer.go({ camera: null });
      explorer.refit();
    },
    ...commands,
  };
  document.addEventListener("click", (event) => {
    const path = event.composedPath();
    const control = path.find((each) => each.dataset?.go || each.dataset?.do);
    for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = path.includes(menu);
    // After a click of the mouse, space should play, and not press that button again.
    if (event.detail) control?.blur();
    if (control?.dataset.go) explorer.go(JSON.parse(control.dataset.go));
    else if (control) all[control.dataset.do](JSON.parse(control.dataset.with ?? "{}"), control);
  });
  document.addEventListener("input", ({ target }) => {
    const { field } = target.dataset;
    if (field)
      explorer.go({
        [field]: parsed(
          field,
          target.multiple ? [...target.selectedOptions].map(({ value }) => value) : [target.value],
        ),
      });
  });
  document.addEventListener(
    "pointerdown",
    ({ target }) => target.closest?.("#scrubber .track, input[type=range]") && (explorer.held = true),
    true,
  );
  for (const end of ["pointerup", "pointercancel"])
    document.addEventListener(end, () => (explorer.held = play.running ?? false), true);
  document.addEventListener("keydown", (event) => onKey(event, explorer, play), true);
}

function onKey(event, explorer, play) {
  const { target, key } = event;
  const slider = target.closest?.("#epoch-slider, #layer-slider");
  if (event.altKey || event.ctrlKey || event.metaKey || (!slider && target.matches?.("input, select, textarea")))
    return;
  if (key in ARROWS) explorer.step(slider?.id === "layer-slider" ? "layer" : ARROWS[key][0], ARROWS[key][1]);
  else if (key === " " && !target.matches?.("button, summary, a")) play();
  else if (key === "Escape") explorer.go({ node: null, edge: null });
  else return;
  event.preventDefault();
  event.stopPropagation();
}

function player(explorer) {
  let timer = null;
  const toggle = () => {
    clearInterval(timer);
    toggle.running = explorer.held = !toggle.running && explorer.epochs.length > 1;
    byId("play").setAttribute("aria-pressed", toggle.running);
    if (!toggle.running) return;
    if (explorer.key.epoch === explorer.epochs.at(-1)) explorer.go({ epoch: explorer.epochs[0] });
    timer = setInterval(
      () => explorer.step("epoch", 1) || toggle(),
      Math.max(100, Math.min(PLAY_MS, LONGEST_FILM_MS / explorer.epochs.length)),
    );
  };
  return toggle;
}
