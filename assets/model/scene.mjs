// From a frame and the state to the marks that are drawn.
import { COLOURS, MARKS } from "#schema";
import { paintOf } from "#assets/model/causes.mjs";
import { collapse } from "#assets/model/collapse.mjs";
import { focusOf } from "#assets/model/focus.mjs";
import { PROMINENT, edgeMark, groupsOf, nodeMark, scaled } from "#assets/model/marks.mjs";
import { graphOf, pruned, totalOf } from "#assets/model/pruning.mjs";
/** @import { CommunityMark, Edge, EdgeMark, Frame, NodeMark, Outline } from "#assets/model/types.mjs" */
/** @import { Scene, State } from "#assets/model/types.mjs" */

const HIDDEN = "hidden";
const EDGES_OF_SELECTED = 12;
const FEW_RINGED = 3; // so many keep all their edges, as a selected class does
const ROOMY = { below: 60, size: 0.62 };

/**
 * @param {Pick<Outline, "labels" | "groupings" | "causes">} outline
 * @param {{frame: Frame, previous?: Frame}} shown
 * @param {State} state
 * @returns {Scene}
 */
export function buildScene({ labels, groupings, causes }, shown, state) {
  const [{ frame }, theme] = [shown, state.theme ?? "light"];
  const { edges: all, received, errors } = graphOf(frame);
  const focus = focusOf(shown, all, state);
  const [palette, partial] = [COLOURS.communities[theme], focus.kind !== "all"];
  /** @type {Map<number, CommunityMark>} */
  const communities = new Map(
    frame.communities.map(({ id, name, colour }) => [id, { id, name, colour: palette[colour], size: 0, nodes: [] }]),
  );
  for (const id of frame.community) {
    const community = communities.get(id);
    if (community) community.size += 1;
  }
  const grouping = state.colour !== null && Object.hasOwn(groupings, state.colour) ? groupings[state.colour] : null;
  const groups = grouping && groupsOf(grouping, palette);
  const groupOf = groups && ((/** @type {number} */ index) => groups.get(grouping[index] ?? ""));
  const byCause = causes && state.colour === COLOURS.by_cause && !frame.colours ? paintOf(causes, theme) : null;

  const most = received.reduce((a, b) => Math.max(a, b), 1);
  const ringed = new Set(frame.ringed);
  const touched = frame.colours && new Set([...ringed, ...frame.from, ...frame.to]);
  const crowded = labels.length > MARKS.crowded_above;
  const size = partial && focus.places.size < ROOMY.below ? ROOMY.size : crowded ? MARKS.crowded_size : 1;
  /** @type {NodeMark[]} */
  const nodeOf = [];
  for (const [index, [x, y]] of focus.places) {
    const [community, group] = [frame.community[index], groupOf?.(index)];
    const stability = frame.statistics?.stability[index] ?? null;
    const isRinged = focus.joined.has(index) || ringed.has(index) || state.picking.includes(index);
    const isOutside = focus.outside.has(index);
    nodeOf[index] = nodeMark({
      id: String(index),
      index,
      label: labels[index],
      x: x * MARKS.unit,
      y: y * MARKS.unit,
      radius: size * scaled(MARKS.radius, received[index] / most),
      size,
      priority: received[index] + (isRinged || isOutside ? PROMINENT : 0),
      colour: (groupOf || byCause ? group : communities.get(community))?.colour ?? COLOURS.grey,
      shape: group?.shape ?? "ellipse",
      opacity: isOutside || touched?.has(index) === false ? 0.45 : 1,
      community,
      support: frame.support[index],
      stability,
      hollow: !frame.ringed && stability !== null && stability < MARKS.hollow_below,
      ringed: isRinged,
    });
  }

  const inView = partial ? all.filter(({ from, to }) => nodeOf[from] && nodeOf[to]) : all;
  const candidates = state.collapsed && !partial ? collapse(inView, nodeOf, communities, state.open, groupOf) : inView;
  const singled = touched && ringed.size <= FEW_RINGED ? candidates.filter(({ from }) => ringed.has(from)) : [];
  const explained = byCause && candidates === inView ? candidates.filter(byCause.explains) : [];
  const kept = withSelection([...new Set([...pruned(candidates, state), ...singled, ...explained])], candidates, state);
  const nodes = [...new Set(nodeOf.filter(Boolean))];
  const plain = kept.map((edge) => edgeMark(edge, nodeOf[edge.from], nodeOf[edge.to]));
  const edges = byCause ? plain.map(byCause.paint) : plain;
  const leaving = partial && !frame.colours ? all.filter(({ from, to }) => nodeOf[from] && !nodeOf[to]) : [];
  if (leaving.length) addHidden(nodes, edges, leaving, nodeOf);
  emphasise(nodes, edges, state, !frame.ringed);
  drag(nodes, state.moved);
  for (const node of nodes) {
    if (node.index !== null && !focus.outside.has(node.index)) communities.get(node.community)?.nodes.push(node);
  }
  const hulls = [...communities.values()]
    .filter((each) => each.nodes.length > 1 && (focus.kind === "all" || focus.kind === "present"))
    .map((each) => ({ nodes: each.nodes, colour: groups || byCause ? COLOURS.ink[theme] : each.colour }));
  const counts = {
    ...{ drawn: kept.length, all: candidates.length, errors, pruned: totalOf(candidates) - totalOf(kept) },
    ...{ inner: nodes.reduce((sum, node) => sum + node.inner, 0), leaving: totalOf(leaving) },
  };
  const counted = frame.significant !== null;
  const keys = { communities: [...communities.values()], groups, causes: byCause?.legend ?? null };
  return { theme, nodes, edges, hulls, ...keys, focus, counts, counted };
}

/**
 * The share of the edges in view that are not drawn.
 * @param {Scene} scene
 */
export const hiddenShareOf = ({ counts }) => (counts.all ? 1 - counts.drawn / counts.all : 0);

/**
 * A selection, and the centre of a neighbourhood, show their edges however weak they are.
 * @type {(kept: Edge[], candidates: Edge[], state: State) => Edge[]}
 */
function withSelection(kept, candidates, { node, edge, around }) {
  if (node === null && edge === null && around === null) return kept;
  const touching = (/** @type {number | null} */ index) =>
    candidates.filter(({ from, to }) => from === index || to === index);
  const selected = edge
    ? candidates.filter(({ from, to }) => from === edge[0] && to === edge[1])
    : touching(node).slice(0, EDGES_OF_SELECTED);
  return [...new Set([...kept, ...selected, ...touching(around)])];
}

/** @type {(nodes: NodeMark[], edges: EdgeMark[], leaving: Edge[], nodeOf: NodeMark[]) => void} */
function addHidden(nodes, edges, leaving, nodeOf) {
  const x = nodes.reduce((most, node) => Math.max(most, node.x), -Infinity) + 2.2 * MARKS.unit;
  const y = nodes.reduce((sum, node) => sum + node.y, 0) / nodes.length + 0.45 * MARKS.unit;
  const rest = nodeMark({ id: HIDDEN, label: "hidden classes", x, y, radius: 9, shape: "rectangle", opacity: 0.8 });
  /** @type {Map<number, number>} */
  const totals = new Map();
  for (const { from, count } of leaving) totals.set(from, (totals.get(from) ?? 0) + count);
  for (const [from, count] of totals) {
    const mark = edgeMark({ count, rate: count / nodeOf[from].support, mutual: false }, nodeOf[from], rest);
    edges.push({ ...mark, colour: rest.colour, opacity: 0.16, width: mark.width / 2 });
  }
  nodes.push(rest);
}

/**
 * Where a frame gives the ring a meaning of its own, the selection gets none.
 * @type {(nodes: NodeMark[], edges: EdgeMark[], state: State, rings: boolean) => void}
 */
function emphasise(nodes, edges, { node, edge }, rings) {
  const chosen = new Set((edge ?? (node === null ? [] : [node])).map(String));
  if (!nodes.some(({ id }) => chosen.has(id))) return;
  for (const mark of edges.filter(({ target }) => target.id !== HIDDEN)) {
    const ends = [mark.source, mark.target];
    const touches = edge ? ends.every(({ id }) => chosen.has(id)) : ends.some(({ id }) => chosen.has(id));
    if (touches) for (const end of ends) end.near = true;
    mark.opacity = touches ? 0.95 : mark.opacity * 0.25;
  }
  for (const mark of nodes) {
    if (chosen.has(mark.id))
      Object.assign(mark, { near: true, ringed: mark.ringed || rings, priority: 20 * PROMINENT });
    else if (mark.near) mark.priority += 10 * PROMINENT;
    else mark.opacity *= 0.4;
  }
}

/** @type {(nodes: NodeMark[], moved: string[]) => void} */
function drag(nodes, moved) {
  for (const [id, across, down] of moved.map((entry) => entry.split(" "))) {
    const node = nodes.find((each) => each.id === id);
    if (node) Object.assign(node, { x: node.x + (Number(across) || 0), y: node.y + (Number(down) || 0) });
  }
}

/**
 * The state's `moved` after a further drag of one node.
 * @type {(moved: string[], id: string, across: number, down: number) => string[]}
 */
export function movedBy(moved, id, across, down) {
  const earlier = moved.find((entry) => entry.startsWith(`${id} `));
  const [, x = 0, y = 0] = earlier?.split(" ").map(Number) ?? [];
  return [...moved.filter((entry) => entry !== earlier), `${id} ${Math.round(x + across)} ${Math.round(y + down)}`];
}
