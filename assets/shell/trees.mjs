// The taxonomy's trees, which are too large to send as Dash components. The view holds what is open and searched.
import { all, byId, element, fill, goButton, mark } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @typedef {{name: string, classes: number[], children: Branch[], agrees: boolean, adequacy: number, chance: number}} Branch */

const OPEN_ABOVE_SHARE = 0.3;

/** @type {(node: Branch, total: number, tree: number) => HTMLElement} */
function branch({ name, classes, children, agrees, adequacy, chance }, total, tree) {
  const title = agrees ? "Same parent in both trees" : "Another parent in the other tree";
  const sign = element("i", { class: agrees ? "agrees" : "differs", title }, agrees ? "✓" : "≠");
  if (!children.length) {
    return element("div", { class: "leaf", "data-name": name }, sign, goButton({ node: classes[0] }, {}, name));
  }
  const gain = Math.max(0, Math.min(1, (adequacy - chance) / Math.max(1 - chance, 1e-6)));
  /** @type {import("#assets/model/types.mjs").Change} */
  const inGraph = { only: classes, tab: "graph" };
  const summary = element(
    "summary",
    { "data-name": name },
    sign,
    element("span", {}, name),
    element(
      "b",
      { style: `--gain:${gain}`, title: "Transitive F of this subtree, and its chance level" },
      adequacy.toFixed(2),
      element("small", {}, ` / ${chance.toFixed(2)}`),
    ),
    element(
      "span",
      { class: "chip", title: "View these in the graph", "data-go": JSON.stringify(inGraph) },
      `${classes.length} classes`,
    ),
  );
  // A summary may hold no button, so the keyboard gets one of its own, which shows while it has the focus.
  const byKeyboard = goButton(inGraph, { class: "link on-focus" }, `View ${name} in the graph`);
  const marks = { "data-branch": `${tree} ${name}`, "data-large": classes.length > OPEN_ABOVE_SHARE * total };
  return element("details", marks, summary, byKeyboard, ...children.map((child) => branch(child, total, tree)));
}

/** @param {Explorer} explorer */
export function bindTrees(explorer) {
  const sheet = byId("sheet");
  const show = () => {
    const [host] = all("[data-tree]", sheet);
    if (!host) return;
    fill(host, host.dataset.tree, () => [
      element("input", {
        type: "search",
        id: "tree-search",
        placeholder: "Search the trees",
        "aria-label": "Search the trees",
      }),
      ...Object.entries(/** @type {Record<string, Branch[]>} */ (JSON.parse(host.dataset.tree ?? ""))).map(
        ([title, roots], tree) =>
          element(
            "section",
            {},
            element("h2", {}, title),
            element("div", { class: "tree" }, ...roots.map((root) => branch(root, root.classes.length, tree))),
          ),
      ),
    ]);
    const { find, branches } = explorer.view;
    const wanted = find.trim().toLowerCase();
    Object.assign(byId("tree-search"), { value: find });
    if (host.dataset.showing === JSON.stringify([find, branches]) && host.querySelector("[open]")) return;
    for (const row of all("[data-name]", host)) {
      row.classList.toggle("found", wanted !== "" && Boolean(row.dataset.name?.toLowerCase().includes(wanted)));
    }
    for (const each of all("details", host)) {
      const usually = each.dataset.large === "true" || each.querySelector(".found") !== null;
      mark(each, "open", usually !== branches.includes(each.dataset.branch ?? ""));
    }
    const searched = JSON.parse(host.dataset.showing ?? "[]")[0] !== find;
    for (const tree of searched ? all(".tree", host) : [])
      tree.querySelector(".found")?.scrollIntoView({ block: "nearest" });
    host.dataset.showing = JSON.stringify([find, branches]);
  };
  explorer.addEventListener("change", show);
  new MutationObserver(show).observe(sheet, { attributeFilter: ["data-shows"] });
  new MutationObserver(show).observe(sheet, { childList: true });

  sheet.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLInputElement && target.id === "tree-search")
      explorer.go({ find: target.value, branches: [] });
  });
  sheet.addEventListener("click", (event) => {
    const summary =
      event.target instanceof Element && !event.target.closest("[data-go]") && event.target.closest(".tree summary");
    if (!summary) return;
    event.preventDefault();
    const [name, { branches }] = [summary.parentElement?.dataset.branch ?? "", explorer.state];
    explorer.go({
      branches: branches.includes(name) ? branches.filter((other) => other !== name) : [...branches, name],
    });
  });
}
