// The shapes of the marks, shared by the canvas, the exports and the pointer.
import { MARKS } from "#schema";
import { scaled } from "#assets/model/marks.mjs";
/** @import { EdgeMark, NodeMark, Point } from "#assets/model/types.mjs" */

/**
 * A quadratic curve from the source's rim to the base of the arrowhead, and that head's three corners.
 * @param {EdgeMark} edge
 * @returns {{start: Point, control: Point, base: Point, head: Point[]}}
 */
export function arrowOf({ source, target, mutual, width }) {
  const [dx, dy, bend] = [target.x - source.x, target.y - source.y, mutual ? MARKS.bend : 0];
  const [x, y] = [source.x + dx / 2 - bend * dy, source.y + dy / 2 + bend * dx];
  const reach = Math.hypot(target.x - x, target.y - y) || 1;
  const [ux, uy] = [(target.x - x) / reach, (target.y - y) / reach];
  const [length, rim] = [scaled(MARKS.head, width), source.radius / reach];
  const [tipX, tipY] = [target.x - ux * (target.radius + 1), target.y - uy * (target.radius + 1)];
  const [baseX, baseY] = [tipX - ux * length, tipY - uy * length];
  return {
    start: [source.x + (x - source.x) * rim, source.y + (y - source.y) * rim],
    control: [x, y],
    base: [baseX, baseY],
    head: [
      [tipX, tipY],
      [baseX - (uy * length) / 2, baseY + (ux * length) / 2],
      [baseX + (uy * length) / 2, baseY - (ux * length) / 2],
    ],
  };
}

/**
 * Half the width of a shape that looks as large as a circle of that radius.
 * @type {(shape: NodeMark["shape"], radius: number) => number}
 */
export const reachOf = (shape, radius) =>
  radius * { ellipse: 1, rectangle: MARKS.square, diamond: MARKS.diamond }[shape];

/**
 * A rounded outline around the nodes: how far they reach in each of several directions.
 * @type {(nodes: NodeMark[]) => Point[]}
 */
export const hullOf = (nodes) =>
  Array.from({ length: MARKS.hull_corners }, (_, step) => {
    const angle = (2 * Math.PI * step) / MARKS.hull_corners;
    const [ux, uy] = [Math.cos(angle), Math.sin(angle)];
    const outer = nodes.reduce((a, b) => (b.x * ux + b.y * uy > a.x * ux + a.y * uy ? b : a));
    return [outer.x + ux * MARKS.hull_margin, outer.y + uy * MARKS.hull_margin];
  });

/**
 * The edge that passes within `reach` of a point. A faint one has to pass closer.
 * @type {(edges: EdgeMark[], point: {x: number, y: number}, reach: number) => EdgeMark | undefined}
 */
export function edgeAt(edges, { x, y }, reach) {
  let [found, nearest] = [/** @type {EdgeMark | undefined} */ (undefined), reach];
  for (const edge of edges) {
    const { source, target } = edge;
    const [dx, dy] = [target.x - source.x, target.y - source.y];
    const length = Math.hypot(dx, dy);
    const along = ((x - source.x) * dx + (y - source.y) * dy) / length ** 2;
    const aside = ((y - source.y) * dx - (x - source.x) * dy) / length;
    const bow = edge.mutual ? 2 * along * (1 - along) * MARKS.bend * length : 0;
    const distance = Math.abs(aside - bow) + (reach * (1 - edge.opacity)) / 2;
    if (along >= 0 && along <= 1 && distance < nearest) [found, nearest] = [edge, distance];
  }
  return found;
}
