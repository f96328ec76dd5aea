// The stage as it stands, as the plain shapes that figures/drawing.py reads.
import { arrowOf, hullOf } from "#assets/graph/geometry.mjs";
/** @import { Stage } from "#assets/graph/stage.mjs" */
/** @import { Frame, Point, Scene } from "#assets/model/types.mjs" */

const MOST_IN_LEGEND = 40;

/** @type {(stage: Stage, scene: Scene, frame: Frame, note: string) => object} */
export function drawingOf({ camera, width, height, labels }, scene, frame, note) {
  const { zoom } = camera;
  const place = (/** @type {Point} */ [x, y]) => [x * zoom + camera.x, y * zoom + camera.y].map((at) => +at.toFixed(1));
  const shown = new Set(scene.nodes.map(({ community }) => community));
  const ofNodes = scene.groups ? [...scene.groups.values()] : scene.communities.filter(({ id }) => shown.has(id));
  const keyed = scene.causes?.rows ?? ofNodes;
  return {
    ...{ width, height, note, theme: scene.theme },
    hulls: scene.hulls.map(({ nodes, colour }) => ({ corners: hullOf(nodes).map(place), colour })),
    arrows: scene.edges.map((edge) => {
      const { start, control, base, head } = arrowOf(edge);
      const shape = { start: place(start), control: place(control), base: place(base), head: head.map(place) };
      return { ...shape, width: edge.width * zoom, colour: edge.colour, opacity: edge.opacity };
    }),
    nodes: scene.nodes.map(({ label, radius, colour, shape, opacity, hollow, ringed, ...node }) => {
      const [x, y] = place([node.x, node.y]);
      return { name: label, x, y, radius: radius * zoom, colour, shape, opacity, hollow, ringed };
    }),
    labels: labels.map(({ text, x, y, strong, opacity }) => ({ text, x, y, strong, opacity })),
    legend: [...(frame.legend ?? []), ...keyed]
      .slice(0, MOST_IN_LEGEND)
      .map((entry) => ({ name: entry.name, colour: entry.colour, shape: "shape" in entry ? entry.shape : "ellipse" })),
  };
}
