// The two places where a reviewer types. Each is built once, so that a redraw never takes the focus or the text away.
import { element } from "#assets/shell/dom.mjs";

const NAME_KEY = "confusion-atlas reviewer";
const MOST_MATCHES = 8;

export const storedName = () => localStorage.getItem(NAME_KEY) ?? "";

/** @param {() => void} changed */
export function nameField(changed) {
  const attributes = { id: "review-name", placeholder: "Your name, then Enter", maxlength: 100, value: storedName() };
  const input = /** @type {HTMLInputElement} */ (element("input", attributes));
  input.addEventListener("keydown", ({ key }) => key === "Enter" && input.blur());
  input.addEventListener("blur", () => {
    input.value = input.value.trim() || storedName();
    if (input.value) localStorage.setItem(NAME_KEY, input.value);
    changed();
  });
  return element("label", { class: "reviewer" }, "Reviewer", input);
}

/**
 * A search among the classes. Typing only narrows them down: Enter or a click chooses one.
 * @type {(classes: () => string[], chosen: (label: number) => void) => HTMLElement}
 */
export function classField(classes, chosen) {
  const list = element("div", { id: "review-matches", role: "listbox", "aria-label": "Classes", hidden: "" });
  const input = /** @type {HTMLInputElement} */ (
    element("input", {
      ...{ id: "review-class", placeholder: "Another class… (C)", "aria-label": "Another class", autocomplete: "off" },
      ...{ role: "combobox", "aria-controls": list.id, "aria-expanded": false },
    })
  );
  /** @type {number[]} */
  let matches = [];
  let highlighted = 0;

  const draw = () => {
    const options = matches.map((label, place) => {
      const attributes = { id: `review-match-${place}`, role: "option", "aria-selected": place === highlighted };
      const option = element("div", attributes, classes()[label]);
      option.addEventListener("mousedown", (event) => {
        event.preventDefault();
        choose(label);
      });
      return option;
    });
    list.replaceChildren(...options);
    list.hidden = !options.length;
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", options[highlighted]?.id ?? "");
  };
  const search = () => {
    matches = document.activeElement === input ? matchesOf(classes(), input.value) : [];
    highlighted = input.value ? 0 : -1; // so that Enter alone chooses nothing
    draw();
  };
  const choose = (/** @type {number} */ label) => {
    input.blur();
    chosen(label);
  };

  input.addEventListener("input", search);
  input.addEventListener("focus", search);
  input.addEventListener("blur", () => {
    input.value = "";
    search();
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && highlighted in matches) choose(matches[highlighted]);
    else if (event.key === "Escape") input.blur();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      highlighted = Math.max(0, Math.min(highlighted + (event.key === "ArrowDown" ? 1 : -1), matches.length - 1));
      event.preventDefault();
      draw();
    }
    event.stopPropagation();
  });
  return element("div", { class: "class-field" }, input, list);
}

/**
 * The first few classes with that text in their name: the whole name first, then those that start with it.
 * @type {(classes: string[], text: string) => number[]}
 */
function matchesOf(classes, text) {
  const wanted = text.trim().toLowerCase();
  const names = classes.map((name) => name.toLowerCase());
  const rank = (/** @type {number} */ label) =>
    [classes[label] === text, names[label] === wanted, names[label].startsWith(wanted), true].indexOf(true);
  const matches = [...names.keys()].filter((label) => names[label].includes(wanted));
  return matches.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_MATCHES);
}
