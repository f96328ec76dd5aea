// Which classes are in view, and where they stand when the others are hidden.

const MOST_NEIGHBOURS = 24;
const MOST_IN_A_RING = 48;

/**
 * `places` maps each class in view to its position, in units of the least distance between two.
 * While one community is followed, `joined` and `left` compare it with the `previous` epoch's frame.
 */
export function focusOf(frame, previous, edges, state) {
  const all = frame.community.map((_, index) => index);
  const own = (index) => [frame.x[index], frame.y[index]];
  const nothing = { joined: new Set(), left: new Set(), partial: true };
  if (state.alone && state.node in all) {
    const others = edges.flatMap(({ from, to }) => (from === state.node ? [to] : to === state.node ? [from] : []));
    const places = ring([...new Set(others)].slice(0, MOST_NEIGHBOURS), frame);
    return { ...nothing, places: places.set(state.node, [0, 0]) };
  }
  const picked = state.only.filter((index) => index in all);
  if (picked.length > MOST_IN_A_RING)
    return { ...nothing, places: new Map(picked.map((index) => [index, own(index)])) };
  if (picked.length) return { ...nothing, places: ring(picked, frame) };
  if (state.community !== null) return followed(state.community, frame, previous, all);
  return { ...nothing, partial: false, places: new Map(all.map((index) => [index, own(index)])) };
}

function ring(classes, frame, radius = Math.max(2.2, classes.length / 5.5)) {
  const ordered = classes.toSorted((a, b) => frame.community[a] - frame.community[b] || a - b);
  const angle = (at) => (2 * Math.PI * at) / ordered.length + Math.PI;
  return new Map(
    ordered.map((index, at) => [index, [1.45 * radius * Math.cos(angle(at)), radius * Math.sin(angle(at))]]),
  );
}

function followed(id, frame, previous, all) {
  const members = all.filter((index) => frame.community[index] === id);
  const before = previous ? all.filter((index) => previous.community[index] === id) : members;
  const left = before.filter((index) => frame.community[index] !== id);
  const mean = (values) => members.reduce((sum, index) => sum + values[index], 0) / members.length;
  const [x, y] = [mean(frame.x), mean(frame.y)];
  const places = ring(left, frame, Math.max(0.6 * Math.sqrt(members.length) + 1.1, left.length / 5.5));
  for (const index of members) places.set(index, [frame.x[index] - x, frame.y[index] - y]);
  const joined = members.filter((index) => previous && previous.community[index] !== id);
  return { places, joined: new Set(joined), left: new Set(left), partial: true, follows: true };
}
