// A review's page of samples: what a key decides, where the cursor goes, and what is said of the progress.
/** @typedef {"keep" | "relabel" | "drop"} Action */
/** @typedef {[Action, number | null]} Choice An action, and for "relabel" the new class. */
/** @typedef {Record<number, Choice | null>} Choices By sample. `null` is undecided. */
/** @typedef {{sample: number, id: string, split: string, label: number, text: string | null, jpeg: string | null}} Card */
/** @typedef {Card & {suggested: number | null, other: Card | null, score: number}} Entry */
/**
 * @typedef {object} Progress
 * @property {number} wrong The wrong labels expected among the undecided samples.
 * @property {number} listed
 * @property {number} waiting
 * @property {number | null} precision
 * @property {number} covered
 * @property {number} samples
 * @property {Partial<Record<Action, number>>} actions
 */
/**
 * @typedef {object} Listing
 * @property {string} samples The fingerprint of their numbering.
 * @property {keyof LISTS} name
 * @property {number} page
 * @property {number} pages
 * @property {Record<string, number>} counts
 * @property {[number, number, number][]} pairs A label, the suggested one, and their count.
 * @property {Entry[]} entries
 * @property {Choices} choices
 * @property {Record<number, Card[]>} typical
 * @property {string[]} classes
 * @property {string} empty
 * @property {Progress} progress
 */
/** @typedef {{readOnly: boolean, working: string | null, canAudit: boolean, warnings: string[], listing: Listing | null}} Page */

export const LISTS = {
  labels: "Wrong labels",
  leaks: "Leaks",
  conflicts: "Conflicting duplicates",
  outliers: "Outliers",
};

/** @param {number} value */
export const count = (value) => Math.round(value).toLocaleString("en");

/**
 * An estimate is never shown as certain.
 * @param {number} share
 */
export const percent = (share) => `${Math.min(Math.round(100 * share), 99)}%`;

/**
 * An entry without a suggestion is relabelled only where a `label` is given.
 * @type {(entries: Entry[], action: Action, label?: number | null) => Choices}
 */
export function choicesFor(entries, action, label = null) {
  /** @type {Choices} */
  const choices = {};
  for (const entry of entries) {
    const to = label ?? entry.suggested;
    if (action !== "relabel" || to === entry.label) choices[entry.sample] = [action === "drop" ? action : "keep", null];
    else if (to !== null) choices[entry.sample] = [action, to];
  }
  return choices;
}

/**
 * The first undecided entry from `start` on, going round, or -1.
 * @type {(listing: Pick<Listing, "entries" | "choices">, start: number) => number}
 */
export function nextUndecided({ entries, choices }, start) {
  const order = entries.map((_, step) => (start + step) % entries.length);
  return order.find((at) => !choices[entries[at].sample]) ?? -1;
}

/** @param {Progress} progress */
export function estimateWords({ wrong, listed, waiting, precision, covered, samples }) {
  if (!covered) return "";
  const audited = covered === samples ? `all ${count(samples)}` : `${count(covered)} of ${count(samples)}`;
  const list =
    precision === null
      ? listed && "Every listed sample is decided."
      : `${count(waiting)} to review, of which ${percent(precision)} are expected to be wrong.`;
  return `${list || ""} Wrong labels left, in ${audited} samples: about ${count(wrong)}.`.trim();
}

/** @param {Progress} progress */
export const tallyWords = ({ actions: { keep = 0, relabel = 0, drop = 0 } }) =>
  `${count(keep)} kept · ${count(relabel)} relabelled · ${count(drop)} dropped`;
