// What the gestures on the graph do to the view.
import { LIMITS } from "#schema";
import { asCentre, boundsOf, fitted } from "#assets/graph/camera.mjs";
import { Nodes } from "#assets/graph/cytoscape.mjs";
import { AFAR } from "#assets/graph/labels.mjs";
import { classesOf } from "#assets/model/drawn.mjs";
import { buildScene, movedBy } from "#assets/model/scene.mjs";
import { changed } from "#assets/model/state.mjs";
import { tipOf } from "#assets/model/words.mjs";
import { byId, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Change, EdgeMark, NodeMark, State } from "#assets/model/types.mjs" */

const INSTANT_NODES = 300;
const WAIT_MS_PER_NODE = 0.5;

/**
 * @param {Explorer} explorer
 * @param {Nodes["host"]} host
 */
export function bindPointer(explorer, host) {
  const [{ stage }, tip, panel] = [explorer, byId("tip"), byId("graph-panel")];
  const nodes = new Nodes(stage, host, {
    tap: (found, shift) => explorer.go(tapped(found, shift, explorer.state)),
    box: (boxed) => {
      const { shown, state } = explorer;
      if (!shown) return;
      explorer.go({ only: [...new Set([...state.picking, ...boxed.flatMap((node) => classesOf(node, shown.frame))])] });
    },
    drag: ({ id }, across, down) => explorer.go({ moved: movedBy(explorer.state.moved, id, across, down) }),
    steer: () => explorer.steered(),
    hover: (found, { x, y }) => {
      tip.textContent = found ? tipOf(found, stage.scene?.counted ?? false) : "";
      stage.host.style.cursor = found ? "pointer" : "";
      tip.style.left = `${Math.max(0, Math.min(x + 14, stage.width - tip.offsetWidth - 4))}px`;
      tip.style.top = `${Math.min(y + 16, stage.height - tip.offsetHeight - 4)}px`;
    },
  });
  stage.host.addEventListener("pointerleave", () => tip.replaceChildren());
  document.addEventListener("keyup", ({ key }) => {
    // One class alone has no edges, so the picking waits for a second.
    const { picking } = explorer.state;
    if (key === "Shift" && picking.length > 1) explorer.go({ only: picking, picking: [] });
  });

  let timer = 0;
  explorer.addEventListener("move", () => {
    clearTimeout(timer);
    if (tip.firstChild) tip.replaceChildren();
    mark(panel, "data-resting", "false");
  });
  explorer.addEventListener("rest", () => {
    if (panel.inert) {
      mark(panel, "data-resting", "true");
      return;
    }
    // Taking in a thousand nodes holds up a step, so a short pause in scrubbing must not start that.
    const wait = stage.lent ? 0 : Math.min(Math.max(0, (stage.scene?.nodes.length ?? 0) - INSTANT_NODES), 1000);
    timer = window.setTimeout(() => nodes.lend(() => mark(panel, "data-resting", "true")), wait * WAIT_MS_PER_NODE);
  });
}

/** @type {(found: NodeMark | EdgeMark | undefined, shift: boolean, state: State) => Change} */
function tapped(found, shift, { open, picking, node, around }) {
  if (!found) return shift ? {} : { node: null, edge: null, picking: [] };
  if ("source" in found) {
    const [from, to] = [found.source.index, found.target.index];
    return from === null || to === null ? {} : { edge: [from, to] };
  }
  if (found.members) return { open: [...open, found.community] };
  if (found.index === null) return {};
  const { index } = found;
  if (!shift) return { node: index, around: around === null ? null : index, picking: [] };
  if (picking.includes(index)) return { picking: picking.filter((other) => other !== index) };
  // A selection would fade the classes that are still to be picked, so it becomes the first of them.
  return { picking: [...new Set([...picking, node ?? index, index])], node: null };
}

/**
 * Selects a class, lifts what hides it, and brings it into view with its neighbours.
 * @type {(explorer: Explorer, index: number) => void}
 */
export function reveal(explorer, index) {
  const { shown, outline, view, stage } = explorer;
  if (!shown || !outline) return;
  /** @type {Change} */
  const change = { node: index, ...(shown.scene.focus.places.has(index) ? {} : { community: null, only: [] }) };
  if (view.around !== null) change.around = index;
  if (view.tab === "matrix") change.matrix_zoom = [index, index, LIMITS.named_rows];
  if (view.collapsed) change.open = [...new Set([...view.open, shown.frame.community[index]])];
  const next = changed(view, change);
  const { nodes, focus } = buildScene(outline, next.community === null ? { frame: shown.frame } : shown, next);
  const [{ width, height }, lifted] = [stage, focus.kind !== shown.scene.focus.kind];
  const { zoom, x, y } = lifted ? fitted(outline.bounds, width, height) : stage.camera;
  const near = nodes.filter((node) => node.near);
  const shares = near.flatMap((node) => [(node.x * zoom + x) / width, (node.y * zoom + y) / height]);
  const seen = shares.every((share) => share > 0 && share < 1);
  if (nodes.some((node) => node.index === index) && next.around === null && (!seen || zoom < AFAR)) {
    const [left, top, right, bottom] = boundsOf(near);
    change.camera = asCentre(fitted([left - 40, top - 30, right + 40, bottom + 30], width, height, 1), width, height);
  }
  explorer.go(change);
}
