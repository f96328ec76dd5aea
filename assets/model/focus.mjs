// Which classes are in view, and where they stand when the others are hidden.
/** @import { Edge, Focus, Followed, Frame, Point, State } from "#assets/model/types.mjs" */

const MOST_NEIGHBOURS = 24;
const MOST_IN_A_RING = 48;

/**
 * While a community is `followed`, `joined` and `left` compare it with the `previous` epoch's frame.
 * @param {{frame: Frame, previous?: Frame, followed?: Followed | null}} shown
 * @param {Edge[]} edges
 * @param {State} state
 * @returns {Focus}
 */
export function focusOf({ frame, previous, followed }, edges, { alone, node, only }) {
  const all = frame.community.map((_, index) => index);
  const nothing = { joined: new Set(), left: new Set() };
  if (alone && node !== null && node in all) {
    const others = edges.flatMap(({ from, to }) => (from === node ? [to] : to === node ? [from] : []));
    const places = ring([...new Set(others)].slice(0, MOST_NEIGHBOURS), frame);
    return { ...nothing, kind: "chosen", places: places.set(node, [0, 0]) };
  }
  const picked = [...new Set(only)].filter((index) => index in all);
  if (picked.length) {
    return { ...nothing, kind: "chosen", places: (picked.length > MOST_IN_A_RING ? inPlace : ring)(picked, frame) };
  }
  if (!followed) return { ...nothing, kind: "all", places: inPlace(all, frame) };

  const membersIn = (/** @type {Frame} */ { community }) => all.filter((index) => community[index] === followed.id);
  const members = membersIn(frame);
  if (!members.length) {
    const { classes } = followed;
    return { ...nothing, kind: "absent", places: (classes.length > MOST_IN_A_RING ? centred : ring)(classes, frame) };
  }
  const earlier = previous ? membersIn(previous) : [];
  const before = new Set(earlier.length ? earlier : members);
  const left = [...before].filter((index) => frame.community[index] !== followed.id);
  const around = ring(left, frame, Math.max(0.6 * Math.sqrt(members.length) + 1.1, left.length / 5.5));
  const joined = new Set(members.filter((index) => !before.has(index)));
  return { kind: "present", places: new Map([...around, ...centred(members, frame)]), joined, left: new Set(left) };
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
