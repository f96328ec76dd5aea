// Where the camera stands. Cytoscape handles the gestures that move it.
/** @import { Bounds, Camera, NodeMark } from "#assets/model/types.mjs" */

const PADDING = [38, 22];

/** @type {(bounds: Bounds, width: number, height: number, closest?: number) => Camera} */
export function fitted([left, top, right, bottom], width, height, closest = 1.5) {
  const room = Math.min((width - 2 * PADDING[0]) / (right - left), (height - 2 * PADDING[1]) / (bottom - top));
  const zoom = Math.max(0.005, Math.min(room, closest));
  return { zoom, x: (width - zoom * (left + right)) / 2, y: (height - zoom * (top + bottom)) / 2 };
}

/** @type {(nodes: NodeMark[], start?: Bounds) => Bounds} */
export const boundsOf = (nodes, start = [Infinity, Infinity, -Infinity, -Infinity]) =>
  nodes.reduce(
    ([left, top, right, bottom], { x, y, radius }) => [
      Math.min(left, x - radius),
      Math.min(top, y - radius),
      Math.max(right, x + radius),
      Math.max(bottom, y + radius),
    ],
    start,
  );

/**
 * The camera as the zoom and the point in the middle, which suits a window of any size.
 * @type {(camera: Camera, width: number, height: number) => number[]}
 */
export const asCentre = ({ zoom, x, y }, width, height) => [
  Number(zoom.toPrecision(3)),
  Math.round((width / 2 - x) / zoom),
  Math.round((height / 2 - y) / zoom),
];

/** @type {(centre: number[], width: number, height: number) => Camera} */
export function fromCentre([wanted, x, y], width, height) {
  const zoom = Math.min(Math.max(wanted, 0.005), 8);
  return { zoom, x: width / 2 - x * zoom, y: height / 2 - y * zoom };
}
