// A node for each community, with the errors between them summed.
import { COLOURS, MARKS } from "#schema";
import { PROMINENT, nodeMark } from "#assets/model/marks.mjs";
import { pairOf, ranked } from "#assets/model/pruning.mjs";
/** @import { CommunityMark, Edge, Group, NodeMark } from "#assets/model/types.mjs" */

/**
 * Puts a community's node in the place of its classes in `nodeOf`, and gives the edges between the nodes.
 * @param {Edge[]} edges
 * @param {NodeMark[]} nodeOf
 * @param {Map<number, CommunityMark>} communities
 * @param {number[]} open The communities that keep their classes.
 * @param {((index: number) => Group | undefined) | null} groupOf Where the classes are coloured by a grouping.
 */
export function collapse(edges, nodeOf, communities, open, groupOf) {
  /** @type {Map<number, number[]>} */
  const classesOf = new Map();
  nodeOf.forEach(({ community }, index) => {
    if (!open.includes(community)) classesOf.get(community)?.push(index) ?? classesOf.set(community, [index]);
  });
  const first = nodeOf.map((_, index) => index);
  for (const [community, classes] of classesOf) {
    const sum = (/** @type {"x" | "y" | "support"} */ name) => classes.reduce((all, at) => all + nodeOf[at][name], 0);
    const { name = "no confusions", colour = COLOURS.grey } = communities.get(community) ?? {};
    const [members, side] = [classes.length, Math.sqrt(classes.length)];
    const whole = nodeMark({
      ...{ id: `c${community}`, community, members, support: sum("support") },
      ...{ x: sum("x") / members, y: sum("y") / members, radius: 0.26 * MARKS.unit * side },
      ...{ priority: PROMINENT + side, size: Math.max(1, side * 0.8) },
      ...(groupOf ? asCommonest(name, classes.map(groupOf)) : { label: name, colour }),
    });
    for (const index of classes) [nodeOf[index], first[index]] = [whole, classes[0]];
  }

  /** @type {Map<number, Edge>} */
  const summed = new Map();
  for (const edge of edges) {
    const [from, to] = [first[edge.from], first[edge.to]];
    if (from === to) {
      nodeOf[from].inner += edge.count;
      continue;
    }
    const sum = summed.get(pairOf(from, to)) ?? { from, to, count: 0, rate: 0, significant: false, mutual: false };
    sum.count += edge.count;
    sum.rate = sum.count / nodeOf[from].support;
    sum.significant ||= edge.significant;
    summed.set(pairOf(from, to), sum);
  }
  return ranked([...summed.values()]);
}

/**
 * A community looks like the group that most of its classes are in, and says how many that is.
 * @param {string} name
 * @param {(Group | undefined)[]} groups
 */
function asCommonest(name, groups) {
  /** @type {Map<Group | undefined, number>} */
  const counts = new Map();
  for (const group of groups) counts.set(group, (counts.get(group) ?? 0) + 1);
  const [group, count] = [...counts].reduce((a, b) => (b[1] > a[1] ? b : a));
  const label = count < groups.length ? `${count}/${groups.length} · ${name}` : name;
  return { label, colour: group?.colour ?? COLOURS.grey, shape: group?.shape ?? "ellipse" };
}
