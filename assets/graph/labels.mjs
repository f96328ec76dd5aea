// Placing as many labels as fit without touching each other or a node. Zooming in makes room for more.
import RBush from "rbush";
import { MARKS } from "#schema";
import { PROMINENT } from "#assets/model/marks.mjs";
/** @import { Camera, NodeMark, Point, Scene } from "#assets/model/types.mjs" */
/** @typedef {import("rbush").BBox} Box */
/** @typedef {{text: string, x: number, y: number, box: Box, strong: boolean, opacity: number, backed: boolean, node?: NodeMark}} Label */

export const AFAR = 0.3;
const HALF_LINE = MARKS.font_size / 2 + 0.5;

/** @type {(x: number, y: number, across: number, down: number) => Box} */
const boxAround = (x, y, across, down) => ({ minX: x - across, minY: y - down, maxX: x + across, maxY: y + down });

/**
 * Labels in screen coordinates. From afar, communities are named in the place of their classes.
 * @param {Scene} scene
 * @param {Camera} camera
 * @param {{width: number, height: number}} room
 * @param {(text: string, strong: boolean) => number} widthOf
 */
export function placeLabels({ nodes, communities, focus }, { zoom, x, y }, { width, height }, widthOf) {
  /** @type {RBush<Box>} */
  const taken = new RBush();
  /** @type {Label[]} */
  const placed = [];
  /** @type {(name: string, spots: (half: number) => Point[], look: Omit<Label, "text" | "x" | "y" | "box">) => void} */
  const place = (name, spots, look) => {
    const text = name.length > MARKS.longest_label ? `${name.slice(0, MARKS.longest_label - 1)}…` : name;
    const half = widthOf(text, look.strong) / 2 + 1.5;
    for (const [across, down] of spots(half)) {
      const box = boxAround(across, down, half, HALF_LINE);
      if (box.minX < 0 || box.maxX > width || box.minY < 0 || box.maxY > height || taken.collides(box)) continue;
      taken.insert(box);
      placed.push({ text, x: across, y: down, box, ...look });
      return;
    }
  };
  /** @param {{px: number, py: number, r: number, node: NodeMark}[]} marks */
  const name = (marks) => {
    taken.load(marks.map(({ px, py, r }) => boxAround(px, py, 0.85 * r, 0.85 * r)));
    for (const { node, px, py, r } of marks) {
      const { index, near, ringed, members, opacity } = node;
      const sign = index === null ? "" : focus.joined.has(index) ? "+ " : focus.left.has(index) ? "− " : "";
      const gaps = node.priority < PROMINENT ? [1] : [1, 1 + MARKS.font_size, 1 + 2 * MARKS.font_size];
      const spots = (/** @type {number} */ half) => gaps.flatMap((gap) => spotsAround(px, py, r + gap, half));
      place(sign + node.label, spots, {
        strong: ringed || members > 0,
        opacity: Math.min(1, opacity + 0.1),
        backed: near,
        node,
      });
    }
  };

  const visible = nodes
    .filter((node) => zoom >= AFAR || node.priority >= PROMINENT)
    .map((node) => ({ node, px: node.x * zoom + x, py: node.y * zoom + y, r: node.radius * zoom }))
    .filter(({ px, py }) => px > 0 && px < width && py > 0 && py < height)
    .sort((a, b) => b.node.priority - a.node.priority);
  // The names of the selection and its neighbours may cover the faded classes.
  name(visible.filter(({ node }) => node.near));
  name(visible.filter(({ node }) => !node.near));

  const faded = nodes.some(({ near }) => near);
  for (const each of zoom < AFAR && !faded ? communities.filter((own) => own.nodes.length > 2) : []) {
    const mean = (/** @type {"x" | "y"} */ axis) =>
      (zoom * each.nodes.reduce((sum, node) => sum + node[axis], 0)) / each.nodes.length;
    const spots = () => [0, 16, -16].map((shift) => /** @type {Point} */ ([mean("x") + x, mean("y") + y + shift]));
    place(each.name, spots, { strong: true, opacity: 1, backed: true });
  }
  return placed;
}

/** @type {(x: number, y: number, radius: number, half: number) => Point[]} */
function spotsAround(x, y, radius, half) {
  const [below, above] = [y + radius + HALF_LINE, y - radius - HALF_LINE];
  return [
    [x, below],
    [x, above],
    [x + radius + half, y],
    [x - radius - half, y],
    [x + half / 2, below],
    [x - half / 2, below],
    [x + half / 2, above],
    [x - half / 2, above],
  ];
}
