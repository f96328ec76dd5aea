// The shapes of the marks, shared by the canvas, the SVG export and picking with the pointer.

export const BEND = 0.14;

/** A quadratic curve from the source to the base of the arrowhead, and that head's three corners. */
export function arrowOf({ source, target, mutual, width }) {
  const [dx, dy] = [target.x - source.x, target.y - source.y];
  const bend = mutual ? BEND : 0;
  const control = [source.x + dx / 2 - bend * dy, source.y + dy / 2 + bend * dx];
  const length = Math.hypot(target.x - control[0], target.y - control[1]) || 1;
  const [ux, uy] = [(target.x - control[0]) / length, (target.y - control[1]) / length];
  const tip = [target.x - ux * (target.radius + 1), target.y - uy * (target.radius + 1)];
  const head = headLength(width);
  const base = [tip[0] - ux * head, tip[1] - uy * head];
  const wings = [1, -1].map((side) => [base[0] - (side * uy * head) / 2, base[1] + (side * ux * head) / 2]);
  return { start: [source.x, source.y], control, base, head: [tip, ...wings] };
}

export const headLength = (width) => 3.5 + 1.9 * width;

/** A node's outline as a polygon, or null for a circle. */
export function cornersOf({ x, y, radius, shape }) {
  if (shape === "ellipse") return null;
  const offsets =
    shape === "diamond"
      ? [
          [0, -1],
          [1, 0],
          [0, 1],
          [-1, 0],
        ]
      : [
          [-1, -1],
          [1, -1],
          [1, 1],
          [-1, 1],
        ];
  const reach = radius * (shape === "diamond" ? 1.2 : 0.88);
  return offsets.map(([across, down]) => [x + across * reach, y + down * reach]);
}

/** A rounded outline around the nodes: how far they reach in each of several directions. */
export function hullOf(nodes, margin) {
  return Array.from({ length: 28 }, (_, step) => {
    const [ux, uy] = [Math.cos((step * Math.PI) / 14), Math.sin((step * Math.PI) / 14)];
    const outer = nodes.reduce((a, b) => (b.x * ux + b.y * uy > a.x * ux + a.y * uy ? b : a));
    return [outer.x + ux * margin, outer.y + uy * margin];
  });
}

export function boundsOf(nodes) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, radius } of nodes) {
    bounds[0] = Math.min(bounds[0], x - radius);
    bounds[1] = Math.min(bounds[1], y - radius);
    bounds[2] = Math.max(bounds[2], x + radius);
    bounds[3] = Math.max(bounds[3], y + radius);
  }
  return nodes.length ? bounds : [-100, -100, 100, 100];
}

/** The node at a point, or else the edge that passes within `reach` of it. */
export function markAt(scene, [x, y], reach) {
  const node = scene.nodes.find((each) => Math.hypot(each.x - x, each.y - y) <= each.radius + reach / 3);
  if (node) return { node };
  let [edge, nearest] = [null, reach];
  for (const each of scene.edges) {
    const { start, control } = arrowOf(each);
    const end = [each.target.x, each.target.y];
    const at = (t) =>
      [0, 1].map((axis) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis]);
    const along =
      ((x - start[0]) * (end[0] - start[0]) + (y - start[1]) * (end[1] - start[1])) /
      ((end[0] - start[0]) ** 2 + (end[1] - start[1]) ** 2);
    if (!(along >= 0 && along <= 1)) continue;
    const [px, py] = at(along);
    const distance = Math.hypot(px - x, py - y) + (reach * (1 - each.opacity)) / 2;
    if (distance < nearest) [edge, nearest] = [each, distance];
  }
  return edge ? { edge } : null;
}
