// Finding a class by name, to select it or to add it to the classes in view.

import { byId, element, goButton } from "./dom.mjs";

const MOST_MATCHES = 8;

export function offerSearch(explorer) {
  const input = element("input", {
    type: "search",
    id: "class-search",
    placeholder: "Find a class",
    "aria-label": "Find a class",
    autocomplete: "off",
  });
  const list = element("div", { class: "matches" });
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const suggest = () => {
    const wanted = plain(input.value.trim());
    const { only } = explorer.state;
    const matches = (wanted ? (explorer.outline?.labels ?? []) : [])
      .map((label, index) => ({ label, index, at: plain(label).indexOf(wanted) }))
      .filter(({ at }) => at >= 0)
      .sort((a, b) => a.at - b.at || a.label.length - b.label.length);
    const rows = matches
      .slice(0, MOST_MATCHES)
      .map(({ label, index }) =>
        element(
          "div",
          {},
          goButton({ node: index, edge: null }, {}, label),
          goButton(
            { only: [...new Set([...only, index])] },
            { title: `View ${label} alone, with the others picked`, class: "pick" },
            "+",
          ),
        ),
      );
    list.replaceChildren(...(wanted && !rows.length ? [element("p", {}, "No class has that name.")] : rows));
  };
  input.addEventListener("input", suggest);
  input.addEventListener("keydown", ({ key }) => key === "Enter" && list.querySelector("button")?.click());
  list.addEventListener("click", () => {
    input.value = "";
    suggest();
  });
  byId("search").append(input, list);
}
