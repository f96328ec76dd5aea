// What the page says about a scene.
/** @import { EdgeMark, Followed, Frame, NodeMark, Scene, State } from "#assets/model/types.mjs" */

const MOST_NAMED = 6;

/** @type {(share: number, digits?: number) => string} */
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** @param {number} count */
export const whole = (count) => Math.round(count).toLocaleString("en");

/** @param {string} word */
export const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

/** @param {string[]} names */
const listed = (names) =>
  names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "");

/** @type {(mark: NodeMark | EdgeMark, counted: boolean) => string} */
export function tipOf(mark, counted) {
  if ("source" in mark) {
    const { source, target, count, rate, tip, cause } = mark;
    const amount = counted ? `${whole(count)} of ${whole(source.support)} (${percent(rate, 1)})` : percent(rate, 1);
    return `${source.label} → ${target.label}: ${tip ?? amount}${cause ? `. Cause: ${cause.toLowerCase()}` : ""}`;
  }
  const { label, members, inner, index, support, stability } = mark;
  if (members)
    return `${label}: ${members} classes${counted ? `, ${whole(inner)} errors within` : ""}. Click to expand.`;
  if (index === null) return "Errors to the classes that are out of view";
  const samples = support ? (counted ? `: ${whole(support)} samples` : "") : ": no samples";
  return label + samples + (stability === null ? "" : `, stability ${percent(stability)}`);
}

/**
 * What is drawn and what is not. Shares are of all the frame's errors.
 * @param {Scene} scene
 * @param {{frame: Frame, followed?: Followed | null}} shown
 * @param {State} state
 */
export function accountOf({ counts, focus, counted, nodes, communities, groups }, { frame, followed }, state) {
  const { drawn, all, errors, pruned, inner, leaving } = counts;
  const names = (/** @type {Set<number>} */ classes) =>
    listed(nodes.filter(({ index }) => index !== null && classes.has(index)).map(({ label }) => label));
  const homes = communities.filter((each) => each.nodes.length).sort((a, b) => b.nodes.length - a.nodes.length);
  const hidden = all > drawn ? `; ${whole(all - drawn)} hidden, with ${percent(pruned / errors)} of all errors` : "";
  const parts = [
    focus.kind === "absent" &&
      `${followed?.name} is no community in this frame. Its classes are in ` +
        (listed(homes.map((each) => `${each.name} (${each.nodes.length})`)) || "none"),
    focus.kind === "all" && state.community !== null && "The run has no such community",
    focus.joined.size > 0 && `joined: ${names(focus.joined)}`,
    focus.left.size > 0 && `left: ${names(focus.left)}`,
    frame.note ?? (errors ? `${whole(drawn)} of ${whole(all)} edges drawn${hidden}` : "No errors in this frame"),
    frame.note && all > drawn && `${whole(drawn)} of ${whole(all)} drawn`,
    !frame.note && inner > 0 && `${percent(inner / errors)} lie within the nodes`,
    groups && nodes.some(({ members }) => members) && "a node has the colour of its commonest group",
    leaving > 0 && (counted ? `${whole(leaving)} errors go to hidden classes` : "some errors go to hidden classes"),
    state.prune === "significant" && !counted && "significance needs counts, and this run has fractions",
  ];
  return parts.filter(Boolean).join(" · ");
}
