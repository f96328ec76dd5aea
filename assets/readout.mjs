// The words around the graph: its scores, what is hidden, the legend and the tooltips.

import { byId, element, fill, goButton, percent, whole } from "./dom.mjs";

const MOST_LEGEND_ROWS = 60;
const MOST_NAMED = 6;

export function tipOf({ node, edge }, counted) {
  if (edge) {
    const amount = counted
      ? `${whole(edge.count)} of ${whole(edge.source.support)} (${percent(edge.rate, 1)})`
      : percent(edge.rate, 1);
    return `${edge.source.label} → ${edge.target.label}: ${amount}`;
  }
  if (node.members)
    return `${node.label}: ${node.members} classes${counted ? `, ${whole(node.inner)} errors within` : ""}. Click to expand.`;
  if (node.index === undefined) return "Errors to the classes that are out of view";
  const samples = node.support ? (counted ? `: ${whole(node.support)} samples` : "") : ": no samples";
  return node.label + samples + (node.stability === null ? "" : `, stability ${percent(node.stability)}`);
}

function showScores(key, { metrics, statistics }) {
  const score = (name, value) => element("span", { class: "score" }, `${name} `, element("b", {}, value));
  const { accuracy, balanced_accuracy: balanced, modularity } = metrics;
  const chance = statistics?.chance ?? null;
  fill(byId("scores"), [key, metrics, statistics && [chance, statistics.real]], () => [
    element("b", { class: "where" }, `Epoch ${key.epoch} · ${key.layer}`),
    accuracy === null ? score("balanced accuracy", percent(balanced, 1)) : score("accuracy", percent(accuracy, 1)),
    modularity !== null && score("modularity", modularity.toFixed(2)),
    modularity !== null && (!statistics || chance !== null) && score("by chance", chance?.toFixed(2) ?? "…"),
    statistics?.real === false && element("span", { class: "warning" }, "These communities are no better than chance"),
  ]);
}

function showCounts({ counts, focus, counted }, labels, state) {
  const { drawn, all, errors, drawnErrors, leaving } = counts;
  const names = (classes) =>
    [...classes]
      .slice(0, MOST_NAMED)
      .map((index) => labels[index])
      .join(", ") + (classes.size > MOST_NAMED ? ` and ${classes.size - MOST_NAMED} more` : "");
  const hidden =
    all > drawn ? `; ${whole(all - drawn)} hidden, with ${percent(1 - drawnErrors / errors)} of the errors` : "";
  const parts = [
    all || focus.partial
      ? `${whole(drawn)} of ${whole(all)} edges drawn${hidden}`
      : "No errors between these nodes in this frame",
    leaving > 0 && (counted ? `${whole(leaving)} errors go to hidden classes` : "some errors go to hidden classes"),
    focus.joined.size > 0 && `joined: ${names(focus.joined)}`,
    focus.left.size > 0 && `left: ${names(focus.left)}`,
    focus.follows && focus.places.size === focus.left.size && "this community does not exist in this frame",
    state.prune === "significant" && !counted && "significance needs counts, and this run has fractions",
  ];
  byId("counts").textContent = parts.filter(Boolean).join(" · ");
}

function showLegend({ communities, groups }, state) {
  const row = (change, pressed, { name, colour, shape = "ellipse" }, size) =>
    goButton(
      change,
      { class: "legend-row", "aria-pressed": pressed, title: name },
      element("i", { class: shape, style: `background:${colour}` }),
      element("span", {}, name),
      element("small", {}, String(size)),
    );
  const listed = communities.slice(0, MOST_LEGEND_ROWS);
  const inputs = [
    listed.map(({ id, name, colour, size }) => [id, name, colour, size]),
    communities.length,
    state.community,
    state.only,
    state.colour,
  ];
  fill(byId("community-filter"), inputs, () => [
    ...[...(groups?.values() ?? [])].slice(0, MOST_LEGEND_ROWS).map((group) => {
      const pressed = String(group.members) === String(state.only);
      return row({ only: pressed ? [] : group.members }, pressed, group, group.members.length);
    }),
    element(
      "h2",
      {},
      communities.length
        ? `${whole(communities.length)} communit${communities.length > 1 ? "ies" : "y"}`
        : "No communities",
    ),
    ...listed.map((each) => {
      const pressed = each.id === state.community;
      return row(
        { community: pressed ? null : each.id },
        pressed,
        groups ? { ...each, colour: "var(--line)" } : each,
        each.size,
      );
    }),
  ]);
}

export function showReadout(key, frame, scene, labels, state) {
  showScores(key, frame);
  showCounts(scene, labels, state);
  showLegend(scene, state);
}
