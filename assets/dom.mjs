// Building elements. Texts only ever become text nodes, so a class name is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== null) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** A button that applies a change to the view. */
export const goButton = (change, attributes, ...children) =>
  element("button", { type: "button", "data-go": JSON.stringify(change), ...attributes }, ...children);

/** Rebuilds the host's children, unless they were built from the same `inputs`. Focus stays in its place. */
export function fill(host, inputs, build) {
  const stamp = JSON.stringify(inputs);
  if (host.builtFrom === stamp) return;
  const controls = () => [...host.querySelectorAll("button, select, input")];
  const focused = controls().indexOf(document.activeElement);
  host.builtFrom = stamp;
  host.replaceChildren(...build().filter(Boolean));
  controls()[focused]?.focus();
}

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const whole = (count) => Math.round(count).toLocaleString("en");
