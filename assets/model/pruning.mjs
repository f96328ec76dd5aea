// A frame's edges, and which of them are drawn. Pruning never changes a score.
import { MARKS } from "#schema";
/** @import { Edge, Frame, State } from "#assets/model/types.mjs" */

/** @type {WeakMap<Frame, {edges: Edge[], received: Float64Array, errors: number}>} */
const prepared = new WeakMap();

/** @type {(from: number, to: number) => number} */
export const pairOf = (from, to) => from * 2 ** 20 + to;

/** @param {{count: number}[]} edges */
export const totalOf = (edges) => edges.reduce((sum, edge) => sum + edge.count, 0);

/**
 * Sorts edges from the strongest, and marks those whose reverse is nearly as strong.
 * @param {Edge[]} edges
 */
export function ranked(edges) {
  const rates = new Map(edges.map((edge) => [pairOf(edge.from, edge.to), edge.rate]));
  for (const edge of edges) edge.mutual = (rates.get(pairOf(edge.to, edge.from)) ?? 0) >= MARKS.mutual * edge.rate;
  return edges.sort((a, b) => b.rate - a.rate);
}

/**
 * The frame's edges, each class's in-degree, and the number of errors.
 * @param {Frame} frame
 */
export function graphOf(frame) {
  let graph = prepared.get(frame);
  if (!graph) {
    const received = new Float64Array(frame.support.length);
    const edges = frame.from.map((from, at) => {
      const [to, count, colour, tip] = [frame.to[at], frame.count[at], frame.colours?.[at], frame.tips?.[at]];
      received[to] += count / frame.support[from];
      return { from, to, count, rate: count / frame.support[from], significant: false, mutual: false, colour, tip };
    });
    for (const at of frame.significant ?? []) edges[at].significant = true;
    prepared.set(frame, (graph = { edges: ranked(edges), received, errors: totalOf(edges) }));
  }
  return graph;
}

/**
 * @param {Edge[]} edges From the strongest to the weakest.
 * @param {Pick<State, "prune" | "top" | "share" | "weight">} state
 */
export function pruned(edges, { prune, top, share, weight }) {
  if (prune === "significant") return edges.filter((edge) => edge.significant);
  if (prune === "top") {
    /** @type {number[]} */
    const taken = [];
    return edges.filter((edge) => (taken[edge.from] = (taken[edge.from] ?? 0) + 1) <= top);
  }
  // Edges of one rate are kept or hidden together.
  const least = prune === "weight" ? weight : (edges[Math.round(edges.length * (1 - share)) - 1]?.rate ?? Infinity);
  return edges.filter((edge) => edge.rate >= least - 1e-9);
}
