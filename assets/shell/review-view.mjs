// The Review tab's elements. review.mjs acts on their data-review attributes.
import { LISTS, count, estimateWords, percent, tallyWords } from "#assets/model/review.mjs";
import { element, goButton } from "#assets/shell/dom.mjs";
/** @import { Card, Entry, Listing, Page } from "#assets/model/review.mjs" */
/** @import { Child } from "#assets/shell/dom.mjs" */

const TYPICAL_TEXTS = 4;

/** @type {(name: string, ...children: Child[]) => HTMLElement} */
const box = (name, ...children) => element("div", { class: name }, ...children);

/** @type {(given: object, enabled: boolean, ...children: Child[]) => HTMLElement} */
const action = (given, enabled, ...children) =>
  element("button", { "data-review": JSON.stringify(given), disabled: enabled ? null : "" }, ...children);

/** @param {string} name */
const key = (name) => element("kbd", {}, name);

/** @param {Card} card */
const content = ({ jpeg, text, id }) =>
  jpeg
    ? element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: id, title: id })
    : element("span", { class: "words", title: id }, text ?? id);

/** @type {(name: string, options: [string, string][], chosen: string) => HTMLElement} */
const select = (name, options, chosen) =>
  element(
    "select",
    { "aria-label": options[0][1], id: `review-${name}` },
    ...options.map(([value, text]) => element("option", { value, selected: value === chosen ? "" : null }, text)),
  );

/** @type {(listing: Listing, entry: Entry) => string} */
const scoreOf = ({ name }, { score }) =>
  name === "labels" ? percent(score) : score.toFixed(name === "outliers" ? 1 : 2);

/** @type {(page: Page) => Child[]} */
export function head({ readOnly, working, canAudit, warnings, listing }) {
  const audit = element("button", { "data-do": "work", "data-with": '{"job": "audit"}' }, "Audit now");
  const notes = [
    working !== null && element("p", { class: "muted pending" }, `Auditing the labels. ${working}…`),
    ...warnings.map((text) => element("p", { class: "warning" }, text)),
    canAudit && audit,
  ];
  if (!listing) return notes;
  const lists = Object.entries(LISTS).map(([name, title]) =>
    goButton(
      { review: /** @type {Listing["name"]} */ (name) },
      { class: "chip", id: `review-${name}`, "aria-pressed": name === listing.name },
      `${title} ${count(listing.counts[name])}`,
    ),
  );
  const save = box(
    "form",
    element("input", { type: "hidden", name: "table", value: "labels" }),
    element(
      "button",
      { "data-do": "export", "data-with": '{"what": "table", "format": "csv"}', id: "review-save" },
      "Save corrected labels",
    ),
  );
  return [
    box("bar", ...lists, element("span", { class: "spacer" }), save),
    box(
      "bar",
      listing.name === "labels" && element("span", { id: "review-estimate" }, estimateWords(listing.progress)),
      element("span", { class: "spacer" }),
      element("span", { class: "muted", id: "review-tally" }, tallyWords(listing.progress)),
    ),
    ...notes,
    readOnly && element("p", { class: "warning" }, "This server is read-only, so it stores no decisions."),
  ];
}

/** @type {(listing: Listing, entry: Entry, writable: boolean, undoable: boolean) => Child[]} */
export function focus(listing, entry, writable, undoable) {
  const { classes, typical, choices, name } = listing;
  /** @type {(card: Card, note: string) => HTMLElement} */
  const large = (card, note) =>
    box(
      "subject",
      element("h2", {}, note),
      content(card),
      element("p", {}, "Labelled ", element("b", {}, classes[card.label]), ` in ${card.split}`),
      element("small", {}, card.id),
    );
  /** @type {(index: number, role: string) => HTMLElement} */
  const members = (index, role) => {
    const others = (typical[index] ?? []).filter(({ sample }) => sample !== entry.sample);
    const pictured = others.some(({ jpeg }) => jpeg);
    return box(
      "typical",
      element("h2", {}, `${role}: typical `, element("b", {}, classes[index])),
      box(pictured ? "pictures" : "lines", ...(pictured ? others : others.slice(0, TYPICAL_TEXTS)).map(content)),
    );
  };
  const score = scoreOf(listing, entry);
  const compared = entry.other
    ? [large(entry, "To decide on"), large(entry.other, `Its duplicate (${score})`)]
    : [
        members(entry.label, "Label"),
        large(entry, name === "labels" ? `${score} likely to be wrong` : `Remoteness ${score}`),
        entry.suggested !== null && members(entry.suggested, "Suggested"),
      ];
  const others = classes
    .map((title, index) => /** @type {[string, string]} */ ([String(index), title]))
    .sort((a, b) => a[1].localeCompare(b[1]));
  return [
    box("compared", ...compared),
    box(
      "bar",
      action({ decide: "keep" }, writable, key("K"), `Keep ${classes[entry.label]}`),
      entry.suggested !== null &&
        action({ decide: "relabel" }, writable, key("R"), `Relabel as ${classes[entry.suggested]}`),
      writable && select("class", [["", "Another class…"], ...others], ""),
      action({ decide: "drop" }, writable, key("D"), "Drop"),
      action({ undo: true }, writable && (undoable || !!choices[entry.sample]), key("U"), "Undo"),
    ),
  ];
}

/** @type {(listing: Listing, pair: string, writable: boolean) => Child[]} */
export function pageBar({ page, pages, pairs, classes, entries, choices }, pair, writable) {
  const waiting = entries.filter(({ sample }) => !choices[sample]);
  const options = pairs.map(
    ([given, other, number]) =>
      /** @type {[string, string]} */ ([`${given},${other}`, `${classes[given]} → ${classes[other]} (${number})`]),
  );
  /** @type {(decide: string, title: string, possible: boolean) => HTMLElement} */
  const whole = (decide, title, possible) =>
    action({ decide, page: true }, writable && possible, key(`⇧${title[0]}`), title);
  /** @type {(sign: string, to: number, title: string) => HTMLElement} */
  const turn = (sign, to, title) =>
    goButton({ review_page: to }, { title, "aria-label": title, disabled: to < 0 || to >= pages ? "" : null }, sign);
  return [
    options.length > 1 && select("pair", [["", "All pairs of classes"], ...options], pair),
    turn("‹", page - 1, "Previous page"),
    element("span", { id: "review-page" }, `Page ${count(page + 1)} of ${count(pages)}`),
    turn("›", page + 1, "Next page"),
    element("span", { class: "spacer" }),
    element("span", { class: "muted" }, waiting.length ? `All ${waiting.length} undecided here:` : "All decided"),
    whole("keep", "Keep", waiting.length > 0),
    whole(
      "relabel",
      "Relabel",
      waiting.some(({ suggested }) => suggested !== null),
    ),
    whole("drop", "Drop", waiting.length > 0),
  ];
}

/** @type {(listing: Listing, cursor: number) => Child[]} */
export function tiles(listing, cursor) {
  const { entries, choices, classes } = listing;
  return entries.map((entry, at) => {
    const [decision, label] = choices[entry.sample] ?? [null, null];
    const to = label ?? entry.suggested;
    const outcome = { keep: "✓ kept", drop: "✕ dropped", relabel: `✓ ${classes[to ?? 0]}` };
    const attributes = {
      "data-review": JSON.stringify({ at }),
      "data-decision": decision,
      "aria-current": at === cursor,
    };
    return element(
      "button",
      { class: "entry", ...attributes },
      content(entry),
      element("span", { class: "given" }, classes[entry.label]),
      element("span", { class: "outcome" }, decision ? outcome[decision] : to === null ? "" : `→ ${classes[to]}`),
      element("small", {}, scoreOf(listing, entry)),
    );
  });
}
