// What the page says about a scene.
import { TABS } from "#schema";
import { DEFAULTS } from "#assets/model/state.mjs";
/** @import { EdgeMark, Frame, Key, NodeMark, Scene, State } from "#assets/model/types.mjs" */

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
 * Whose predictions a frame holds.
 * @param {Key} key
 */
export function predictorOf({ layer, lam }) {
  if (lam === null) return layer === "output" ? "The model's output" : layer;
  const target = { 0: "the model's predictions", 1: "the true labels" }[lam] ?? `${percent(lam)} true labels`;
  return `A probe on ${layer}, fitted to ${target} (λ = ${lam})`;
}

/**
 * Which of the choices in force the open tab does not use, as a sentence. Empty where it uses them all.
 * @param {State} view
 */
export function unusedBy(view) {
  const uses = (/** @type {keyof State} */ field) => TABS[view.tab].inputs.includes(field);
  const isNarrowed = view.community !== null || view.only.length > 0 || view.around !== null;
  const isPruned = view.prune !== DEFAULTS.prune || view.top !== DEFAULTS.top || view.collapsed === true;
  const parts = [
    !uses("layer") && (uses("epoch") ? "does not depend on the layer" : "does not depend on the epoch or the layer"),
    view.slice !== null && !uses("slice") && "is of all samples, not only the slice",
    isNarrowed && !uses("only") && "shows all classes",
    isPruned && !uses("prune") && "is not pruned or collapsed as the graph is",
  ].filter(Boolean);
  return parts.length ? `This tab ${new Intl.ListFormat("en").format(parts.map(String))}.` : "";
}

/**
 * Where the followed classes are, unless they are just one community.
 * @param {Scene} scene
 */
function whereFollowed({ focus, communities }) {
  const { followed, outside, kind } = focus;
  if (kind === "absent") {
    const homes = communities.filter(({ nodes }) => nodes.length).sort((a, b) => b.nodes.length - a.nodes.length);
    const places = listed(homes.map(({ name, nodes }) => `${name} (${nodes.length})`)) || "none";
    return `The followed classes form no community in this frame. They are in ${places}`;
  }
  const community = communities.find(({ id }) => id === focus.community);
  const held = followed.filter((index) => !outside.has(index)).length;
  if (!community || (held === followed.length && held === community.size)) return "";
  const share = held === followed.length ? `all ${held}` : `${held} of the ${followed.length}`;
  return `This community of ${community.size} holds ${share} followed classes`;
}

/**
 * What is drawn and what is not. Shares are of all the frame's errors.
 * @param {Scene} scene
 * @param {{frame: Frame}} shown
 * @param {State} state
 */
export function accountOf(scene, { frame }, state) {
  const { counts, focus, counted, nodes, groups } = scene;
  const { drawn, all, errors, pruned, inner, leaving } = counts;
  const names = (/** @type {Set<number>} */ classes) =>
    listed(nodes.filter(({ index }) => index !== null && classes.has(index)).map(({ label }) => label));
  const hidden = all > drawn ? `; ${whole(all - drawn)} hidden, with ${percent(pruned / errors)} of all errors` : "";
  const parts = [
    whereFollowed(scene),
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
