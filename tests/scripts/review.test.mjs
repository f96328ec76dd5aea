import assert from "node:assert/strict";
import { test } from "node:test";
import * as review from "#assets/model/review.mjs";

/** @type {(sample: string, label: number, more?: object) => any} */
const entry = (sample, label, more) => ({ split: "val", sample, label, suggested: null, other: null, ...more });
/** @type {(step: string, reviewer: string, action: string, more?: object) => any} */
const line = (step, reviewer, action, more) => ({ step, reviewer, action, label: null, replaces: [], ...more });
/** @type {(lines: Record<string, any[]>) => review.Standing} */
const standingOf = (lines) => (card) => review.standingLines(lines[card.sample] ?? []);
/** @param {review.Choice[]} choices */
const brief = (choices) => choices.map(({ sample, action, label }) => `${sample} ${action} ${label ?? ""}`.trim());

const nothing = standingOf({});
const entries = [entry("a", 0, { suggested: 2 }), entry("b", 1), entry("c", 2, { suggested: 0 })];

test("two reviewers who differ are a disagreement, until one settles it, and again once that is undone", () => {
  const lines = [line("1", "A", "keep"), line("2", "B", "drop")];
  const outcome = () => review.verdictOf(entries[0], standingOf({ a: lines })).outcome;
  assert.equal(outcome(), "disputed");
  const [settling] = review.choicesFor(entries[0], { decide: "drop" }, standingOf({ a: lines }));
  lines.push(line("3", "C", "drop", { replaces: settling.replaces }));
  assert.equal(outcome(), "drop");
  lines.push(line("4", "C", "undo", { undoes: "3" }));
  assert.equal(outcome(), "disputed");
});

test("a key replaces nobody's decision unless the screen shows a disagreement", () => {
  const [choice] = review.choicesFor(entries[0], { decide: "drop" }, standingOf({ a: [line("1", "A", "keep")] }));
  assert.deepEqual(choice.replaces, []);
});

test("a whole page passes over what is decided or has no suggestion", () => {
  const choices = review.choicesForPage(entries, { decide: "relabel" }, standingOf({ c: [line("1", "A", "keep")] }));
  assert.deepEqual(brief(choices), ["a relabel 2"]);
});

test("a pair is decided as a pair, and a copy that stays keeps the label that it was given", () => {
  const pair = entry("a", 0, { suggested: 1, other: entry("b", 1) });
  assert.deepEqual(brief(review.choicesFor(pair, { decide: "relabel" }, nothing)), ["a relabel 1", "b keep"]);
  assert.deepEqual(brief(review.choicesFor(pair, { decide: "drop" }, nothing)), ["a drop", "b keep"]);
  const relabelled = standingOf({ a: [line("1", "A", "relabel", { label: 1 })] });
  assert.deepEqual(brief(review.choicesFor(pair, { decide: "drop-other" }, relabelled)), ["a relabel 1", "b drop"]);
});

test("the cursor goes round to a sample that was skipped", () => {
  const kept = [line("1", "A", "keep")];
  assert.equal(review.nextOpen({ entries, name: "labels" }, 1, standingOf({ b: kept, c: kept })), 0);
  assert.equal(review.nextOpen({ entries, name: "labels" }, 1, standingOf({ a: kept, b: kept, c: kept })), null);
});

test("held-out labels take a suggestion one by one, and never in bulk", () => {
  const heldOut = entry("d", 0, { suggested: 1, heldOut: true });
  const page = [heldOut, entries[0]];
  assert.deepEqual(brief(review.choicesForPage(page, { decide: "relabel" }, nothing)), ["a relabel 2"]);
  assert.deepEqual(brief(review.choicesFor(heldOut, { decide: "relabel" }, nothing)), ["d relabel 1"]);
});

test("before a review, the screen counts the suspects and states no share", () => {
  /** @type {any} */
  const progress = { waiting: 1200, spotWaiting: 100, counts: { labels: 1200, spot_check: 100 }, sentences: [] };
  assert.equal(review.progressWords("labels", progress), "Worth a look: 1,200.");
  assert.match(review.progressWords("spot_check", progress), /100 to go/);
});
