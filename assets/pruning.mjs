// A frame's edges, and which of them are drawn. Pruning never changes a score.

const MUTUAL = 1 / 3;
const prepared = new WeakMap();

/** Sorts edges from the strongest, and marks those whose reverse is nearly as strong. */
export function ranked(edges) {
  const rates = new Map(edges.map((edge) => [edge.from * 2 ** 20 + edge.to, edge.rate]));
  for (const edge of edges) edge.mutual = (rates.get(edge.to * 2 ** 20 + edge.from) ?? 0) >= MUTUAL * edge.rate;
  return edges.sort((a, b) => b.rate - a.rate);
}

/** The frame's edges, each class's in-degree, and the number of errors. */
export function graphOf(frame) {
  if (!prepared.has(frame)) {
    const received = new Float64Array(frame.support.length);
    const edges = frame.from.map((from, at) => {
      const rate = frame.count[at] / frame.support[from];
      received[frame.to[at]] += rate;
      return { from, to: frame.to[at], count: frame.count[at], rate, significant: false, mutual: false };
    });
    for (const at of frame.significant ?? []) edges[at].significant = true;
    prepared.set(frame, { edges: ranked(edges), received, errors: totalOf(edges) });
  }
  return prepared.get(frame);
}

export const totalOf = (edges) => edges.reduce((sum, edge) => sum + edge.count, 0);

/** `edges` come from the strongest to the weakest. */
export function pruned(edges, { prune, top, share, weight }) {
  if (prune === "share") return edges.slice(0, Math.round(edges.length * (1 - share)));
  if (prune === "weight") return edges.filter((edge) => edge.rate >= weight - 1e-9);
  if (prune === "significant") return edges.filter((edge) => edge.significant);
  const taken = [];
  return edges.filter((edge) => (taken[edge.from] = (taken[edge.from] ?? 0) + 1) <= top);
}
