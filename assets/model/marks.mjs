// Sizes and colours of nodes and edges, by the scales that figures/marks.py defines.
import { COLOURS, MARKS } from "#schema";
/** @import { Edge, EdgeMark, Group, NodeMark, Shape } from "#assets/model/types.mjs" */

/** Labels from this priority up show at any zoom. */
export const PROMINENT = 1e3;

/** @type {Shape[]} */
const SHAPES = ["ellipse", "rectangle", "diamond"];

/** @type {(scale: typeof MARKS.width, value: number) => number} */
export const scaled = ({ base, gain, cap, power }, value) => base + gain * Math.min(value, cap) ** power;

/** @type {(given: Partial<NodeMark> & Pick<NodeMark, "id" | "label" | "x" | "y" | "radius">) => NodeMark} */
export const nodeMark = (given) => ({
  index: null,
  members: 0,
  size: 1,
  colour: COLOURS.grey,
  shape: "ellipse",
  opacity: 1,
  priority: PROMINENT,
  community: -1,
  support: 0,
  inner: 0,
  stability: null,
  hollow: false,
  ringed: false,
  near: false,
  ...given,
});

/** @type {(edge: Pick<Edge, "count" | "rate" | "mutual" | "colour" | "tip">, source: NodeMark, target: NodeMark) => EdgeMark} */
export function edgeMark({ count, rate, mutual, colour, tip }, source, target) {
  const within = source.community === target.community || source.members || target.members || colour;
  const opacity = scaled(within ? MARKS.opacity_within : MARKS.opacity_between, rate);
  const width = source.size * scaled(MARKS.width, rate);
  return { source, target, count, rate, mutual, width, opacity, colour: colour ?? source.colour, tip };
}

/**
 * Beyond the palette's length, groups are told apart by shape as well.
 * @param {(string | null)[]} grouping
 * @param {string[]} palette
 */
export function groupsOf(grouping, palette) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  grouping.forEach((name, index) => {
    if (name === null) return;
    const [shape, colour] = [
      SHAPES[Math.floor(groups.size / palette.length) % 3],
      palette[groups.size % palette.length],
    ];
    if (!groups.has(name)) groups.set(name, { name, shape, colour, members: [] });
    groups.get(name)?.members.push(index);
  });
  return groups;
}
