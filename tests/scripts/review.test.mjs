import assert from "node:assert/strict";
import { test } from "node:test";
import { choicesFor, estimateWords, nextUndecided } from "#assets/model/review.mjs";

/** @type {any[]} */
const entries = [
  { sample: 7, label: 0, suggested: 2 },
  { sample: 3, label: 1, suggested: null },
  { sample: 9, label: 2, suggested: 0 },
];

test("relabelling takes each suggestion, and passes over a sample without one", () => {
  assert.deepEqual(choicesFor(entries, "relabel"), { 7: ["relabel", 2], 9: ["relabel", 0] });
  assert.deepEqual(choicesFor(entries.slice(0, 2), "relabel", 0), { 7: ["keep", null], 3: ["relabel", 0] });
  assert.deepEqual(choicesFor(entries.slice(0, 1), "drop"), { 7: ["drop", null] });
});

test("the cursor goes round to a sample that was skipped", () => {
  assert.equal(nextUndecided({ entries, choices: choicesFor(entries.slice(1), "keep") }, 1), 0);
  assert.equal(nextUndecided({ entries, choices: choicesFor(entries, "keep") }, 1), -1);
});

test("the estimate names its coverage, and says nothing where nothing was audited", () => {
  const progress = { wrong: 12.4, listed: 9, waiting: 4, precision: 0.999, covered: 500, samples: 2000, actions: {} };
  assert.match(estimateWords(progress), /4 to review, of which 99% .* 500 of 2,000 samples: about 12\./);
  assert.equal(estimateWords({ ...progress, covered: 0 }), "");
});
