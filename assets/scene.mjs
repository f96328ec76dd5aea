// From a frame and the state to the marks that are drawn.

import { focusOf } from "./focus.mjs";
import { graphOf, pruned, ranked, totalOf } from "./pruning.mjs";

export const UNIT = 40;
const HIDDEN = "hidden";
const COLLAPSE_ABOVE = 3000;
const UNSTABLE_BELOW = 0.7;
const EDGES_OF_SELECTED = 12;

export const isCollapsed = (outline, state) => state.collapsed ?? outline.labels.length > COLLAPSE_ABOVE;

export function buildScene(outline, frame, previous, state, theme) {
  const graph = graphOf(frame);
  const focus = focusOf(frame, previous, graph.edges, state);
  const palette = outline.palette[theme];
  const communities = new Map(
    frame.communities.map(({ id, name, colour }) => [
      id,
      { id, name, colour: palette[colour % palette.length], size: 0, nodes: [] },
    ]),
  );
  for (const id of frame.community) if (communities.has(id)) communities.get(id).size += 1;
  const groups = groupsOf(outline.groupings[state.colour], palette);
  const nodeOf = classNodes(outline, frame, graph, focus, communities, groups, state);

  const inView = focus.partial ? graph.edges.filter(({ from, to }) => nodeOf[from] && nodeOf[to]) : graph.edges;
  const collapsed = isCollapsed(outline, state) && !focus.partial;
  const candidates = collapsed ? collapse(inView, nodeOf, frame, communities, outline.grey, state.open) : inView;
  const kept = withSelection(pruned(candidates, state), candidates, state);
  const nodes = [...new Set(nodeOf.filter(Boolean))];
  const edges = kept.map((edge) => edgeMark(edge, nodeOf[edge.from], nodeOf[edge.to]));
  const leaving = focus.partial ? graph.edges.filter(({ from, to }) => nodeOf[from] && !nodeOf[to]) : [];
  if (leaving.length) addHidden(nodes, edges, leaving, nodeOf, outline.grey);
  emphasise(nodes, edges, state);
  for (const node of nodes)
    if (node.index !== undefined && !node.left) communities.get(node.community)?.nodes.push(node);

  const counts = {
    drawn: kept.length,
    all: candidates.length,
    errors: totalOf(candidates),
    drawnErrors: totalOf(kept),
    leaving: totalOf(leaving),
  };
  return {
    nodes,
    edges,
    communities: [...communities.values()],
    groups,
    focus,
    counts,
    counted: frame.significant !== null,
  };
}

/** Beyond the palette's length, groups are told apart by shape as well. */
function groupsOf(grouping, palette) {
  if (!grouping) return null;
  const groups = new Map();
  grouping.forEach((name, index) => {
    if (name === null) return;
    const shape = ["ellipse", "rectangle", "diamond"][Math.floor(groups.size / palette.length) % 3];
    if (!groups.has(name))
      groups.set(name, { name, shape, colour: palette[groups.size % palette.length], members: [] });
    groups.get(name).members.push(index);
  });
  return groups;
}

function classNodes(outline, frame, graph, focus, communities, groups, state) {
  const most = graph.received.reduce((a, b) => Math.max(a, b), 1);
  const size = focus.partial && focus.places.size < 60 ? 0.62 : outline.labels.length > 300 ? 1.25 : 1;
  const nodeOf = new Array(outline.labels.length).fill(null);
  for (const [index, [x, y]] of focus.places) {
    const community = frame.community[index];
    const look = groups ? groups.get(outline.groupings[state.colour][index]) : communities.get(community);
    const stability = frame.statistics?.stability?.[index] ?? null;
    nodeOf[index] = {
      id: String(index),
      index,
      label: outline.labels[index],
      x: x * UNIT,
      y: y * UNIT,
      radius: size * (5.5 + 9 * Math.sqrt(graph.received[index] / most)),
      priority: graph.received[index],
      colour: look?.colour ?? outline.grey,
      shape: look?.shape ?? "ellipse",
      community,
      stability,
      hollow: stability !== null && stability < UNSTABLE_BELOW,
      joined: focus.joined.has(index),
      left: focus.left.has(index),
      support: frame.support[index],
      opacity: focus.left.has(index) ? 0.45 : 1,
      size,
    };
  }
  return nodeOf;
}

/** Puts a supernode in the place of each closed community's classes, and gives the summed edges. */
function collapse(edges, nodeOf, frame, communities, grey, open) {
  const supernodes = new Map();
  nodeOf.forEach((node, index) => {
    if (open.includes(node.community)) return;
    const { name = "no confusions", colour = grey } = communities.get(node.community) ?? {};
    if (!supernodes.has(node.community)) {
      const blank = { x: 0, y: 0, members: 0, support: 0, inner: 0, opacity: 1, shape: "ellipse", size: 1 };
      supernodes.set(node.community, {
        ...blank,
        id: `c${node.community}`,
        first: index,
        community: node.community,
        name,
        colour,
      });
    }
    const whole = (nodeOf[index] = supernodes.get(node.community));
    whole.members += 1;
    whole.x += (node.x - whole.x) / whole.members;
    whole.y += (node.y - whole.y) / whole.members;
    whole.support += frame.support[index];
  });
  for (const whole of supernodes.values()) {
    const size = Math.sqrt(whole.members);
    Object.assign(whole, {
      label: whole.name,
      radius: 0.26 * UNIT * size,
      priority: 1e3 + size,
      size: Math.max(1, size * 0.8),
    });
  }
  const summed = new Map();
  for (const edge of edges) {
    const [source, target] = [nodeOf[edge.from], nodeOf[edge.to]];
    if (source === target) {
      source.inner += edge.count;
      continue;
    }
    const [from, to] = [source.first ?? edge.from, target.first ?? edge.to];
    const sum = summed.get(from * 2 ** 20 + to) ?? { from, to, count: 0, significant: false };
    sum.count += edge.count;
    sum.rate = sum.count / source.support;
    sum.significant ||= edge.significant;
    summed.set(from * 2 ** 20 + to, sum);
  }
  return ranked([...summed.values()]);
}

/** A selection shows its edges however weak they are. */
function withSelection(kept, candidates, { node, edge, alone }) {
  if (node === null && edge === null) return kept;
  const own = candidates.filter(({ from, to }) =>
    edge ? from === edge[0] && to === edge[1] : from === node || to === node,
  );
  return [...new Set([...kept, ...(alone ? own : own.slice(0, EDGES_OF_SELECTED))])];
}

function edgeMark({ count, rate, mutual }, source, target) {
  const within = source.community === target.community || source.members || target.members;
  const width = source.size * (0.7 + 8 * Math.min(rate, 0.4) ** 0.75);
  const opacity = (within ? 0.4 : 0.12) + Math.min(rate * (within ? 4 : 3), 0.45);
  return {
    id: `${source.id}-${target.id}`,
    source,
    target,
    count,
    rate,
    mutual,
    width,
    opacity,
    colour: source.colour,
  };
}

function addHidden(nodes, edges, leaving, nodeOf, colour) {
  const x = nodes.reduce((most, node) => Math.max(most, node.x), -Infinity) + 2.2 * UNIT;
  const y = nodes.reduce((sum, node) => sum + node.y, 0) / nodes.length + 0.45 * UNIT;
  const rest = {
    id: HIDDEN,
    label: "hidden classes",
    x,
    y,
    radius: 9,
    priority: 1e3,
    colour,
    shape: "rectangle",
    opacity: 0.8,
  };
  const totals = new Map();
  for (const { from, count } of leaving) totals.set(from, (totals.get(from) ?? 0) + count);
  for (const [from, count] of totals) {
    const mark = edgeMark({ count, rate: count / nodeOf[from].support, mutual: false }, nodeOf[from], rest);
    edges.push({ ...mark, colour, opacity: 0.16, width: mark.width / 2 });
  }
  nodes.push(rest);
}

function emphasise(nodes, edges, { node, edge }) {
  const chosen = new Set((edge ?? (node === null ? [] : [node])).map(String));
  if (!nodes.some(({ id }) => chosen.has(id))) return;
  const near = new Set(chosen);
  for (const mark of edges) {
    const ends = [mark.source.id, mark.target.id];
    const touches = edge ? ends.every((id) => chosen.has(id)) : ends.some((id) => chosen.has(id));
    if (touches) for (const id of ends) near.add(id);
    if (mark.target.id !== HIDDEN) mark.opacity = touches ? 0.95 : mark.opacity * 0.25;
  }
  for (const mark of nodes) {
    mark.selected = chosen.has(mark.id);
    if (near.has(mark.id)) mark.priority += mark.selected ? 2e4 : 1e4;
    else mark.opacity *= 0.4;
  }
}
