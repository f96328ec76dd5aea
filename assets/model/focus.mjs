// Which classes are in view, and where they stand when the others are hidden.
// views/focus.py chooses the same classes for the tabs.
import { LIMITS } from "#schema";
/** @import { Edge, Focus, Frame, Point, State } from "#assets/model/types.mjs" */

const MOST_IN_A_RING = 48;

/**
 * The classes of a community.
 * @type {(frame: Frame, id: number | null) => number[]}
 */
export const membersOf = (frame, id) =>
  id === null || id < 0 ? [] : frame.community.flatMap((community, index) => (community === id ? [index] : []));

/**
 * The id of the community that holds more than half of the classes, if there is one.
 * @type {(frame: Frame, classes: number[]) => number | null}
 */
function successorOf(frame, classes) {
  const held = new Map();
  for (const index of classes) held.set(frame.community[index], (held.get(frame.community[index]) ?? 0) + 1);
  return frame.communities.find(({ id }) => 2 * (held.get(id) ?? 0) > classes.length)?.id ?? null;
}

/**
 * While a community is followed, `joined` and `left` compare it with the `previous` epoch's frame.
 * @param {{frame: Frame, previous?: Frame}} shown
 * @param {Edge[]} edges From the strongest.
 * @param {State} state
 * @returns {Focus}
 */
export function focusOf({ frame, previous }, edges, state) {
  const all = frame.community.map((_, index) => index);
  const known = (/** @type {number[]} */ classes) => [...new Set(classes)].filter((index) => index in all);
  const plain = { community: null, followed: [], joined: new Set(), left: new Set(), outside: new Set() };
  const { around } = state;
  if (around !== null && around in all) {
    const others = edges.flatMap(({ from, to }) => (from === around ? [to] : to === around ? [from] : []));
    const places = ring([...new Set(others)].slice(0, LIMITS.neighbours), frame);
    return { ...plain, kind: "chosen", places: places.set(around, [0, 0]) };
  }
  const picked = known(state.only);
  if (picked.length) {
    return { ...plain, kind: "chosen", places: (picked.length > MOST_IN_A_RING ? inPlace : ring)(picked, frame) };
  }
  const followed = state.community === null ? [] : known(state.followed);
  if (!followed.length) return { ...plain, kind: "all", places: inPlace(all, frame) };

  const community = successorOf(frame, followed);
  if (community === null) {
    const places = (followed.length > MOST_IN_A_RING ? centred : ring)(followed, frame);
    return { ...plain, kind: "absent", followed, places };
  }
  const members = membersOf(frame, community);
  const earlier = previous ? membersOf(previous, successorOf(previous, followed)) : [];
  const before = new Set(earlier.length ? earlier : members);
  const isOutside = (/** @type {number} */ index) => frame.community[index] !== community;
  const outside = known([...before, ...followed]).filter(isOutside);
  const radius = Math.max(0.6 * Math.sqrt(members.length) + 1.1, outside.length / 5.5);
  return {
    kind: "present",
    community,
    followed,
    places: new Map([...ring(outside, frame, radius), ...centred(members, frame)]),
    joined: new Set(members.filter((index) => !before.has(index))),
    left: new Set([...before].filter(isOutside)),
    outside: new Set(outside),
  };
}

/** @type {(classes: number[], frame: Frame, origin?: Point) => Map<number, Point>} */
const inPlace = (classes, { x, y }, [left, top] = [0, 0]) =>
  new Map(classes.map((index) => [index, [x[index] - left, y[index] - top]]));

/** @type {(classes: number[], frame: Frame) => Map<number, Point>} */
function centred(classes, frame) {
  const mean = (/** @type {number[]} */ values) => classes.reduce((sum, at) => sum + values[at], 0) / classes.length;
  return inPlace(classes, frame, [mean(frame.x), mean(frame.y)]);
}

/** @type {(classes: number[], frame: Frame, radius?: number) => Map<number, Point>} */
function ring(classes, { community }, radius = Math.max(2.2, classes.length / 5.5)) {
  const ordered = classes.toSorted((a, b) => community[a] - community[b] || a - b);
  return new Map(
    ordered.map((index, at) => {
      const angle = (2 * Math.PI * at) / ordered.length + Math.PI;
      return [index, [1.45 * radius * Math.cos(angle), radius * Math.sin(angle)]];
    }),
  );
}
