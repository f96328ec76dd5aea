// Building elements. Texts only ever become text nodes, so a class name is never read as markup.
/** @import { Change } from "#assets/model/types.mjs" */
/** @typedef {Record<string, string | number | boolean | null>} Attributes */
/** @typedef {Node | string | null | undefined | false} Child */

/** @type {WeakMap<Element, string>} */
const builtFrom = new WeakMap();

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const all = (selector, within = document) => [
  .../** @type {NodeListOf<HTMLElement>} */ (within.querySelectorAll(selector)),
];

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.filter((child) => child !== null && child !== undefined && child !== false);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== null) made.setAttribute(name, String(value));
  made.append(...present(children));
  return made;
}

/**
 * A button that applies a change to the view.
 * @type {(change: Change, attributes: Attributes, ...children: Child[]) => HTMLElement}
 */
export const goButton = (change, attributes, ...children) =>
  element("button", { type: "button", "data-go": JSON.stringify(change), ...attributes }, ...children);

/**
 * Rebuilds the host's children, unless they were built from the same `inputs`. Focus stays in its place.
 * @type {(host: HTMLElement, inputs: unknown, build: () => Child[]) => void}
 */
export function fill(host, inputs, build) {
  const stamp = JSON.stringify(inputs);
  if (builtFrom.get(host) === stamp) return;
  const focused = all("button", host).findIndex((button) => button === document.activeElement);
  builtFrom.set(host, stamp);
  host.replaceChildren(...present(build()));
  all("button", host)[focused]?.focus();
}

/**
 * Setting an attribute to the value that it has would still cost a recalculation of styles.
 * @type {(target: Element | null, name: string, value: string | boolean) => void}
 */
export function mark(target, name, value) {
  if (typeof value === "boolean") target?.toggleAttribute(name, value);
  else if (target && target.getAttribute(name) !== value) target.setAttribute(name, value);
}
