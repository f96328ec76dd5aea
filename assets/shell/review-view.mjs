// The Review tab's elements. review.mjs acts on their data-review attributes.
import { LISTS, cardsOf, choicesForPage, count, progressWords, tallyWords, verdictOf } from "#assets/model/review.mjs";
import { element, goButton } from "#assets/shell/dom.mjs";
/** @import { Card, Entry, Line, Listing, Page, Progress, Standing } from "#assets/model/review.mjs" */
/** @import { Child } from "#assets/shell/dom.mjs" */
/** @import { Shown } from "#assets/shell/review-screen.mjs" */

const TYPICAL_TEXTS = 4;
const HELD_OUT_IN_BULK = "Only training samples are relabelled in bulk. Decide on the others one by one.";
/** Most runs have nothing for these lists, so they are offered only when they have entries. */
const RARE_LISTS = ["overlaps", "disputes"];

/** @type {(name: string, ...children: Child[]) => HTMLElement} */
const box = (name, ...children) => element("div", { class: name }, ...children);

/** @type {(command: object, enabled: boolean, ...children: Child[]) => HTMLElement} */
const button = (command, enabled, ...children) =>
  element("button", { "data-review": JSON.stringify(command), disabled: enabled ? null : "" }, ...children);

/** @param {string} name */
const key = (name) => element("kbd", {}, name);

const spacer = () => element("span", { class: "spacer" });

/** @param {Card} card */
const content = ({ jpeg, text, id }) =>
  jpeg
    ? element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: id, title: id })
    : element("span", { class: "words", title: id }, text ?? id);

/** @type {(listing: Listing, entry: Entry) => string} */
function scoreOf({ name }, { score }) {
  if (score === null) return "";
  if (name === "labels") return `#${count(score)}`;
  return score.toFixed(name === "outliers" ? 1 : 2);
}

/** @type {(listing: Listing, progress: Progress) => Child[]} */
export function lists(listing, { counts }) {
  const offered = Object.entries(LISTS).filter(
    ([name]) => counts[name] || name === listing.name || !RARE_LISTS.includes(name),
  );
  const chips = offered.map(([name, title]) =>
    goButton(
      { review: /** @type {Listing["name"]} */ (name) },
      { class: "chip", id: `review-${name}`, "aria-pressed": name === listing.name },
      `${title} ${count(counts[name])}`,
    ),
  );
  const save = element(
    "button",
    { "data-do": "export", "data-with": '{"what": "table", "format": "csv"}', id: "review-save" },
    "Save corrected labels",
  );
  return [...chips, spacer(), box("form", element("input", { type: "hidden", name: "table", value: "labels" }), save)];
}

/** @type {(shown: Shown) => Child[]} */
export function status({ page, progress, unsent, failure }) {
  if (!page?.listing || !progress) return [];
  let [saving, words] = ["saved", "✓ All saved"];
  if (unsent && failure) [saving, words] = ["failing", `${count(unsent)} not saved yet, and kept here. ${failure}`];
  else if (unsent) [saving, words] = ["sending", `Saving ${count(unsent)}…`];
  return [
    element("span", { id: "review-progress" }, progressWords(page.listing.name, progress)),
    spacer(),
    element("span", { class: "muted", id: "review-tally" }, tallyWords(progress)),
    !page.readOnly && element("span", { id: "review-saving", "data-saving": saving }, words),
  ];
}

/** @type {(page: Page, progress: Progress | null) => Child[]} */
export function notes({ readOnly, working, canAudit, warnings }, progress) {
  const warning = (/** @type {string} */ text) => element("p", { class: "warning" }, text);
  const unmatched = progress?.unmatched ?? 0;
  return [
    working !== null && element("p", { class: "muted pending" }, `Auditing the labels. ${working}…`),
    ...warnings.map(warning),
    canAudit && element("button", { "data-do": "work", "data-with": '{"job": "audit"}' }, "Audit now"),
    unmatched > 0 && warning(`${count(unmatched)} stored decisions match no sample of this run, and are not applied.`),
    readOnly && warning("This server is read-only, so it stores no decisions."),
  ];
}

/** @type {(line: Line, classes: string[]) => string} */
function decisionWords({ reviewer, action, label }, classes) {
  const done = action === "relabel" ? `relabelled as ${classes[label ?? 0]}` : action === "drop" ? "dropped" : "kept";
  return `${reviewer || "An earlier review"}: ${done}`;
}

/** @type {(listing: Listing, card: Card, heading: string, standing: Standing) => HTMLElement} */
function subject({ classes }, card, heading, standing) {
  const { outcome } = verdictOf(card, standing);
  const decisions = standing(card).map((line) => decisionWords(line, classes));
  const disputed = outcome === "disputed" ? "Decide again to settle this. " : "";
  return element(
    "div",
    { class: "subject", "data-id": card.id, "data-decision": outcome },
    element("h2", {}, heading),
    content(card),
    element(
      "p",
      {},
      "Labelled ",
      element("b", {}, classes[card.label]),
      card.splitName !== "all" && ` in ${card.splitName}`,
    ),
    element("small", {}, card.id),
    element("div", { class: "outcome" }, disputed + decisions.join(" · ")),
  );
}

/** @type {(listing: Listing, entry: Entry, label: number, role: string) => HTMLElement} */
function typicalMembers({ classes, typical }, entry, label, role) {
  const members = (typical[label] ?? []).filter(({ sample }) => sample !== entry.sample);
  const pictured = members.some(({ jpeg }) => jpeg);
  return box(
    "typical",
    element("h2", {}, `${role}: typical `, element("b", {}, classes[label])),
    box(
      pictured ? "pictures" : "lines",
      ...(pictured ? members.filter(({ jpeg }) => jpeg) : members.slice(0, TYPICAL_TEXTS)).map(content),
    ),
  );
}

/** @type {(listing: Listing, entry: Entry | undefined, standing: Standing) => Child[]} */
export function inHand(listing, entry, standing) {
  if (!listing.entries.length) return [element("p", { class: "muted finished" }, listing.empty)];
  if (!entry) {
    const where = listing.page + 1 < listing.pages ? "on this page" : "from here to the end of the list";
    return [element("p", { class: "muted finished" }, `Nothing is left to decide ${where}. Click an entry to see it.`)];
  }
  const score = scoreOf(listing, entry);
  if (entry.other) {
    return [
      subject(listing, entry, listing.name === "leaks" ? "The training copy" : "The first copy", standing),
      subject(listing, entry.other, `Its duplicate (similarity ${score})`, standing),
    ];
  }
  /** @type {Partial<Record<Listing["name"], string>>} */
  const headings = {
    outliers: `Remoteness ${score}`,
    labels: `Is this label right? (${score})`,
    disputes: "To settle",
  };
  const heading = headings[listing.name] ?? "Is this label right?";
  return [
    typicalMembers(listing, entry, entry.label, "Label"),
    subject(listing, entry, heading, standing),
    entry.suggested !== null && typicalMembers(listing, entry, entry.suggested, "Suggested"),
  ];
}

/** @type {(listing: Listing, entry: Entry | undefined, shown: Shown) => Child[]} */
export function buttons({ classes }, entry, { page, standing, undoable }) {
  const writable = !page?.readOnly;
  const undo = button({ undo: true }, writable && undoable, key("U"), "Undo");
  if (!entry) return [undoable && undo];
  const { suggested, other } = entry;
  const decided = cardsOf(entry).some((card) => standing(card).length);
  const clear = button({ decide: "clear" }, writable && decided, "Clear");
  if (!other) {
    return [
      button({ decide: "keep" }, writable, key("K"), `Keep ${classes[entry.label]}`),
      suggested !== null && button({ decide: "relabel" }, writable, key("R"), `Relabel as ${classes[suggested]}`),
      button({ decide: "drop" }, writable, key("D"), "Drop"),
      undo,
      clear,
    ];
  }
  const rival = suggested === entry.label ? other.label : entry.label;
  return [
    button({ decide: "keep" }, writable, key("K"), "Keep both"),
    button({ decide: "drop" }, writable, key("D"), "Drop the left"),
    button({ decide: "drop-other" }, writable, key("F"), "Drop the right"),
    button({ decide: "drop-both" }, writable, "Drop both"),
    suggested !== null && button({ decide: "relabel" }, writable, key("R"), `Both as ${classes[suggested]}`),
    suggested !== null && button({ decide: "relabel", label: rival }, writable, `Both as ${classes[rival]}`),
    undo,
    clear,
  ];
}

/** @type {(listing: Listing, chosen: string) => HTMLElement} */
function pairChoice({ pairs, classes }, chosen) {
  const options = pairs.map(([given, suggested, size]) => {
    const value = `${given},${suggested}`;
    const title = `${classes[given]} → ${classes[suggested]} (${size})`;
    return element("option", { value, selected: value === chosen ? "" : null }, title);
  });
  const everything = element("option", { value: "" }, "All pairs of classes");
  return element("select", { id: "review-pair", "aria-label": "Pair of classes" }, everything, ...options);
}

/** @type {(listing: Listing, shown: Shown) => Child[]} */
export function pageBar(listing, { page: status, pair, standing }) {
  const { page, pages, queuedPages } = listing;
  const place = page < queuedPages ? ` of ${count(queuedPages)}` : ", past the end of the queue";
  const untouched = listing.entries.filter((entry) => cardsOf(entry).every((card) => !standing(card).length));
  /** @type {(decide: string, title: string, possible: boolean) => HTMLElement} */
  const forAll = (decide, title, possible) =>
    button({ decide, page: true }, !status?.readOnly && possible, key(`⇧${title[0]}`), title);
  /** @type {(sign: string, to: number, title: string) => HTMLElement} */
  const turn = (sign, to, title) =>
    goButton({ review_page: to }, { title, "aria-label": title, disabled: to < 0 || to >= pages ? "" : null }, sign);
  const suggests = choicesForPage(untouched, { decide: "relabel" }, standing).length > 0;
  return [
    listing.pairs.length > 1 && pairChoice(listing, pair),
    turn("‹", page - 1, "Previous page"),
    element("span", { id: "review-page" }, `Page ${count(page + 1)}${place}`),
    turn("›", page + 1, "Next page"),
    spacer(),
    element("span", { class: "muted" }, untouched.length ? `All ${untouched.length} undecided here:` : "All decided"),
    forAll("keep", "Keep", untouched.length > 0),
    element("span", { title: HELD_OUT_IN_BULK }, forAll("relabel", "Relabel", suggests)),
    forAll("drop", listing.entries[0].other ? "Drop the left" : "Drop", untouched.length > 0),
  ];
}

/**
 * What became of the entry in a few words, and the outcome that colours them. A pair is open until both are decided.
 * @type {(listing: Listing, entry: Entry, standing: Standing) => [string | null, string]}
 */
function outcomeOf({ classes }, entry, standing) {
  const verdicts = cardsOf(entry).map((card) => verdictOf(card, standing));
  const outcomes = verdicts.map(({ outcome }) => outcome);
  if (outcomes.includes("disputed")) return ["disputed", "! reviewers differ"];
  if (outcomes.includes(null)) return [null, entry.suggested === null ? "" : `→ ${classes[entry.suggested]}`];
  if (outcomes.every((outcome) => outcome === "drop")) return ["drop", "✕ dropped"];
  if (outcomes.includes("drop")) return ["drop", `✕ ${outcomes[0] === "drop" ? "left" : "right"} dropped`];
  if (!outcomes.includes("relabel")) return ["keep", "✓ kept"];
  return ["relabel", `✓ ${[...new Set(verdicts.map(({ label }) => classes[label]))].join(" and ")}`];
}

/** @type {(listing: Listing, cursor: number | null, standing: Standing) => Child[]} */
export function tiles(listing, cursor, standing) {
  return listing.entries.map((entry, place) => {
    const [outcome, words] = outcomeOf(listing, entry, standing);
    const labels = new Set(cardsOf(entry).map(({ label }) => listing.classes[label]));
    const attributes = { "data-review": JSON.stringify({ to: place }), "data-decision": outcome };
    return element(
      "button",
      { class: "entry", ...attributes, "aria-current": place === cursor },
      content(entry),
      element("span", { class: "given" }, [...labels].join(" / ")),
      element("span", { class: "outcome" }, words),
      element("small", {}, scoreOf(listing, entry)),
    );
  });
}
