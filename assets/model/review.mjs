// A review: what stands of the log's lines, what a key decides, where the cursor goes, and the progress in words.
/** @typedef {"keep" | "relabel" | "drop"} Action */
/** @typedef {{split: string, sample: string}} Identity */
/** @typedef {Identity & {id: string, splitName: string, heldOut: boolean, label: number, text: string | null, jpeg: string | null}} Card */
/** @typedef {Card & {suggested: number | null, other: Card | null, score: number | null}} Entry `other` is its duplicate. */
/** @typedef {Identity & {action: Action | "clear", label: number | null, replaces: string[]}} Choice */
/** @typedef {{id: string, reviewer: string, choices?: Choice[], only_undecided?: boolean, undoes?: string}} Step */
/**
 * A line of the log, as runs/decision_log.py describes it. `time` is in seconds.
 * @typedef {object} Line
 * @property {number} time
 * @property {string} reviewer
 * @property {string} step
 * @property {string} split
 * @property {string} sample
 * @property {Action | "clear" | "undo"} action
 * @property {number | null} label
 * @property {string[]} replaces
 * @property {string | null} undoes
 */
/** @typedef {(card: Card) => Line[]} Standing The decisions that are in force for a sample. */
/** @typedef {{outcome: Action | "disputed" | null, label: number}} Verdict `label` is the class after the review. */
/**
 * What a key or a button means. `keep` and `drop` of a pair mean both copies and the first copy.
 * @typedef {{decide: Action | "drop-other" | "drop-both" | "clear", label?: number}} Decision
 */
/**
 * @typedef {object} Progress
 * @property {number} waiting The suspects that are undecided.
 * @property {number} spotWaiting The same for the spot check.
 * @property {string[]} sentences What the review has shown so far.
 * @property {Record<Action | "disputed", number>} outcomes
 * @property {Record<string, number>} counts The length of each list.
 * @property {number} unmatched Stored decisions about samples that the run does not have.
 * @property {number} logged The length of the log.
 */
/**
 * @typedef {object} Listing
 * @property {string} runId
 * @property {keyof LISTS} name
 * @property {number} page
 * @property {number} pages
 * @property {number} queuedPages Those before the end of the queue.
 * @property {[number, number, number][]} pairs A label, the suggested one, and their count.
 * @property {Entry[]} entries
 * @property {Line[]} lines
 * @property {Record<number, Card[]>} typical
 * @property {string[]} classes
 * @property {string} empty
 * @property {Progress} progress
 */
/** @typedef {{readOnly: boolean, working: string | null, canAudit: boolean, warnings: string[], listing: Listing | null}} Page */

export const LISTS = {
  labels: "Suspects",
  spot_check: "Spot check",
  leaks: "Leaks",
  overlaps: "Overlaps of held-out splits",
  conflicts: "Conflicting duplicates",
  outliers: "Outliers",
  disputes: "Disagreements",
};

/** @param {number} value */
export const count = (value) => Math.round(value).toLocaleString("en");

/** @param {Identity} identity */
export const nameOf = ({ split, sample }) => `${sample} ${split}`;

/**
 * Of one sample's lines, oldest first, the decisions that are in force. runs/decisions.py has the same rule.
 * @param {Line[]} lines
 */
export function standingLines(lines) {
  const undone = new Set(lines.map(({ undoes }) => undoes));
  /** @type {Line[]} */
  let standing = [];
  for (const line of lines) {
    if (line.action === "undo" || undone.has(line.step)) continue;
    standing = standing.filter(({ reviewer, step }) => reviewer !== line.reviewer && !line.replaces.includes(step));
    if (line.action !== "clear") standing.push(line);
  }
  return standing;
}

/** @type {(card: Card, standing: Standing) => Verdict} */
export function verdictOf(card, standing) {
  const lines = standing(card);
  if (!lines.length) return { outcome: null, label: card.label };
  const [{ action, label }] = lines;
  const agreed = lines.every((line) => line.action === action && line.label === label);
  if (!agreed) return { outcome: "disputed", label: card.label };
  return { outcome: /** @type {Action} */ (action), label: label ?? card.label };
}

/** @type {(entry: Entry) => Card[]} */
export const cardsOf = (entry) => (entry.other ? [entry, entry.other] : [entry]);

/**
 * Whether the entry still waits for a person: to be settled in the list of disagreements, and else to be decided.
 * @type {(entry: Entry, list: Listing["name"], standing: Standing) => boolean}
 */
export const isOpen = (entry, list, standing) =>
  cardsOf(entry).some((card) => verdictOf(card, standing).outcome === (list === "disputes" ? "disputed" : null));

/**
 * What the decision does to the entry's one or two samples. It is empty where there is no class to relabel as.
 * @type {(entry: Entry, decision: Decision, standing: Standing) => Choice[]}
 */
export function choicesFor(entry, { decide, label }, standing) {
  /** @type {(card: Card, action: Choice["action"], label?: number | null) => Choice} */
  const choice = (card, action, to = null) => {
    // Only what is plainly on the screen is replaced: a disagreement that is being settled, or what is being cleared.
    const settles = action === "clear" || verdictOf(card, standing).outcome === "disputed";
    const replaces = settles ? standing(card).map(({ step }) => step) : [];
    return { split: card.split, sample: card.sample, action, label: to, replaces };
  };
  /** @type {(card: Card, to: number) => Choice} */
  const labelled = (card, to) => (to === card.label ? choice(card, "keep") : choice(card, "relabel", to));
  // A copy that stays keeps the label that it has by now, which a decision on another pair may have given it.
  const stays = (/** @type {Card} */ card) => labelled(card, verdictOf(card, standing).label);
  const { other } = entry;
  const to = label ?? entry.suggested;
  if (decide === "clear") return cardsOf(entry).flatMap((card) => (standing(card).length ? choice(card, "clear") : []));
  if (decide === "relabel") return to === null ? [] : cardsOf(entry).map((card) => labelled(card, to));
  if (!other) return decide === "keep" || decide === "drop" ? [choice(entry, decide)] : [];
  const dropsFirst = decide === "drop" || decide === "drop-both";
  const dropsOther = decide === "drop-other" || decide === "drop-both";
  return [dropsFirst ? choice(entry, "drop") : stays(entry), dropsOther ? choice(other, "drop") : stays(other)];
}

/**
 * The same decision for every entry of a page on which nothing is decided yet. No sample gets two choices.
 * Held-out labels are not changed in bulk: taking the model's word for them would only raise its own score.
 * @type {(entries: Entry[], decision: Decision, standing: Standing) => Choice[]}
 */
export function choicesForPage(entries, decision, standing) {
  /** @type {Map<string, Choice>} */
  const choices = new Map();
  for (const entry of entries) {
    if (cardsOf(entry).some((card) => standing(card).length || choices.has(nameOf(card)))) continue;
    if (decision.decide === "relabel" && cardsOf(entry).some(({ heldOut }) => heldOut)) continue;
    for (const choice of choicesFor(entry, decision, standing)) choices.set(nameOf(choice), choice);
  }
  return [...choices.values()];
}

/**
 * The place of the first open entry from `start` on, going round, or null.
 * @type {(listing: Pick<Listing, "entries" | "name">, start: number, standing: Standing) => number | null}
 */
export function nextOpen({ entries, name }, start, standing) {
  const places = entries.map((_, step) => (start + step) % entries.length);
  return places.find((place) => isOpen(entries[place], name, standing)) ?? null;
}

/**
 * What is left to do in a list of labels, and what has been found. No share is stated that people have not counted.
 * @type {(list: Listing["name"], progress: Progress) => string}
 */
export function progressWords(list, { waiting, spotWaiting, counts, sentences }) {
  if (list === "spot_check") {
    const rest = `Decide on all of these to learn how many labels are wrong: ${count(spotWaiting)} to go.`;
    return spotWaiting ? rest : (sentences.at(-1) ?? "");
  }
  if (list !== "labels" || !counts.spot_check) return "";
  const finished = counts.labels ? "Every suspect is decided." : "No label stands out.";
  const queue = waiting ? `Worth a look: ${count(waiting)}.` : `${finished} You can go on down the ranking.`;
  return [queue, ...sentences].join(" ");
}

/** @param {Progress} progress */
export function tallyWords({ outcomes: { keep, relabel, drop, disputed } }) {
  const tally = `${count(keep)} kept · ${count(relabel)} relabelled · ${count(drop)} dropped`;
  return disputed ? `${tally} · ${count(disputed)} disputed` : tally;
}
