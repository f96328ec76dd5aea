// The taxonomy's trees, which are too large to send as Dash components.

import { element, goButton } from "./dom.mjs";

const OPEN_ABOVE_SHARE = 0.3;

function branch({ name, classes, children, agrees, adequacy, chance }, total) {
  const mark = element(
    "i",
    {
      class: agrees ? "agrees" : "differs",
      title: agrees ? "Same parent in both trees" : "Another parent in the other tree",
    },
    agrees ? "✓" : "≠",
  );
  if (!children.length)
    return element(
      "div",
      { class: "leaf", "data-name": name },
      mark,
      goButton({ node: classes[0], edge: null }, {}, name),
    );
  const gain = Math.max(0, Math.min(1, (adequacy - chance) / Math.max(1 - chance, 1e-6)));
  const summary = element(
    "summary",
    { "data-name": name },
    mark,
    element("span", {}, name),
    element(
      "b",
      { style: `--gain:${gain}`, title: "Transitive F of this subtree, and its chance level" },
      adequacy.toFixed(2),
      element("small", {}, ` / ${chance.toFixed(2)}`),
    ),
    goButton(
      { only: classes, tab: "graph" },
      { class: "chip", title: "View these classes in the graph" },
      `${classes.length} classes`,
    ),
  );
  return element(
    "details",
    { open: classes.length > OPEN_ABOVE_SHARE * total ? "" : null },
    summary,
    ...children.map((child) => branch(child, total)),
  );
}

function highlight(host, text) {
  const wanted = text.trim().toLowerCase();
  for (const row of host.querySelectorAll("[data-name]")) {
    const found = row.classList.toggle("found", wanted !== "" && row.dataset.name.toLowerCase().includes(wanted));
    for (let above = row.closest("details"); found && above; above = above.parentElement.closest("details"))
      above.open = true;
  }
  for (const tree of host.querySelectorAll(".tree")) tree.querySelector(".found")?.scrollIntoView({ block: "nearest" });
}

/** Builds the trees of each element with a data-tree attribute, once. */
export function growTrees() {
  for (const host of document.querySelectorAll("[data-tree]")) {
    if (host.grownFrom === host.dataset.tree) continue;
    host.grownFrom = host.dataset.tree;
    const search = element("input", {
      type: "search",
      id: "tree-search",
      placeholder: "Search the trees",
      "aria-label": "Search the trees",
    });
    search.addEventListener("input", () => highlight(host, search.value));
    const trees = Object.entries(JSON.parse(host.dataset.tree)).map(([title, roots]) =>
      element(
        "section",
        {},
        element("h2", {}, title),
        element("div", { class: "tree" }, ...roots.map((root) => branch(root, root.classes.length))),
      ),
    );
    host.replaceChildren(search, ...trees);
  }
}
