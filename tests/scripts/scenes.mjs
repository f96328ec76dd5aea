// For tests/test_one_view.py: reads views as JSON, and prints what the page would draw and export for each.
import { readFileSync } from "node:fs";
import { drawingOf } from "#assets/graph/drawing.mjs";
import { drawnGraphOf } from "#assets/model/drawn.mjs";
import { buildScene } from "#assets/model/scene.mjs";
import { accountOf } from "#assets/model/words.mjs";

const STAGE = { camera: { zoom: 1, x: 0, y: 0 }, width: 800, height: 600, labels: [] };

const results = JSON.parse(readFileSync(0, "utf8")).map(({ outline, frame, previous, state }) => {
  const scene = buildScene(outline, { frame, previous }, state);
  const account = accountOf(scene, { frame }, state);
  return {
    nodes: scene.nodes.filter(({ id }) => id !== "hidden").map(({ label }) => label),
    classes: [...scene.focus.places.keys()].sort((a, b) => a - b),
    edges: scene.edges
      .filter(({ target }) => target.id !== "hidden")
      .map(({ source, target, count }) => [source.label, target.label, count]),
    arrows: scene.edges.length,
    account,
    drawn: drawnGraphOf(scene, frame),
    drawing: drawingOf(STAGE, scene, frame, account),
  };
});
console.log(JSON.stringify(results));
