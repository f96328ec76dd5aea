// Once the picture rests, Cytoscape gets it. While it moves, the canvas alone draws, many times faster.

import { byId } from "./dom.mjs";
import { BEND, headLength } from "./geometry.mjs";

const MOST_EDGES = 2000;
const MOST_NODES = 3000;
const INSTANT_ELEMENTS = 400;
const WAIT_MS_PER_ELEMENT = 0.7;

function elementsOf({ nodes, edges }, stamp) {
  const node = ({ id, label, x, y, radius, colour, community, opacity, stability }) => ({
    data: { id, label, colour, community, opacity, stability, stamp, size: 1.7 * radius },
    position: { x, y },
  });
  const edge = ({ id, source, target, rate, count, mutual, width, colour, opacity }) => ({
    data: {
      ...{ id, source: source.id, target: target.id, weight: rate, count, width, colour, opacity },
      bend: mutual ? BEND * Math.hypot(target.x - source.x, target.y - source.y) : 0,
      gap: 0.15 * target.radius + 1,
      // Cytoscape's own arrowheads are 0.3 × this long.
      arrow: headLength(width) / (0.3 * Math.max((width * 13.37) ** 0.9, 29)),
    },
  });
  return nodes.length > MOST_NODES ? [] : [...nodes.map(node), ...edges.slice(0, MOST_EDGES).map(edge)];
}

export function lendToCytoscape(explorer, setProps) {
  const { stage } = explorer;
  const panel = byId("graph-panel");
  let [given, stamp, wired, steering, timer] = [null, 0, null, false, null];

  const wire = (cy) => {
    wired = cy;
    cy.on("tap", "node, edge", ({ target }) => {
      const kind = target.isNode() ? "node" : "edge";
      explorer.pick({ [kind]: stage.scene[`${kind}s`].find(({ id }) => id === target.id()) });
    });
    cy.on("viewport", () => steering || stage.steerTo({ zoom: cy.zoom(), ...cy.pan() }));
  };
  const reveal = (scene, size) => {
    if (stage.moving || stage.scene !== scene) return;
    const cy = byId("graph")?._cyreg?.cy;
    if (!cy || cy.elements().length !== size || (size && cy.nodes()[0].data("stamp") !== stamp)) {
      setTimeout(() => reveal(scene, size), 30);
      return;
    }
    if (wired !== cy) wire(cy);
    steering = true;
    cy.resize().viewport({ zoom: stage.camera.zoom, pan: { x: stage.camera.x, y: stage.camera.y } });
    steering = false;
    cy.one("render", () => {
      if (stage.moving || stage.scene !== scene) return;
      stage.lent = cy.edges().length;
      stage.redraw();
      requestAnimationFrame(() => stage.moving || (panel.dataset.resting = "true"));
    });
    cy.forceRender();
  };

  const give = (scene) => {
    if (given?.scene !== scene) {
      const elements = elementsOf(scene, ++stamp);
      given = { scene, size: elements.length };
      setProps("graph", { elements });
    }
    reveal(scene, given.size);
  };

  explorer.addEventListener("move", () => {
    clearTimeout(timer);
    if (panel.dataset.resting !== "false") panel.dataset.resting = "false";
  });
  explorer.addEventListener("rest", () => {
    const { scene } = stage;
    const size = scene && Math.min(scene.nodes.length + scene.edges.length, MOST_NODES);
    // Cytoscape blocks the page while it takes a large graph in, so a short pause in scrubbing must not start that.
    if (scene) timer = setTimeout(() => give(scene), Math.max(0, size - INSTANT_ELEMENTS) * WAIT_MS_PER_ELEMENT);
  });
}
