// The review's log as this window knows it: the lines that the server has stored, and the steps that are on their way.
import { nameOf, standingLines } from "#assets/model/review.mjs";
import { ask } from "#assets/shell/server.mjs";
/** @import { Card, Line, Step } from "#assets/model/review.mjs" */
/** @typedef {{name: string | null, id: string}} Run Its name on this server, and the id in its manifest. */
/** @typedef {{run: Run, step: Step, lines: Line[]}} Unsent `lines` stand in until the server has answered. */

const STORAGE_PREFIX = "confusion-atlas unsent ";
const RETRY_MS = 1000;
/** Steps in one request. After a long outage, many would outlast a proxy's patience. */
const MOST_SENT_AT_ONCE = 50;

/** It fires "change" whenever what stands or what is unsent has changed, and "refused" with the server's reason. */
export class ReviewLog extends EventTarget {
  /** Why the last attempt to send failed, or null. @type {string | null} */
  failure = null;
  /** @type {Map<string, Map<string, Line>>} By run and sample, and then by step. */
  #stored = new Map();
  /** @type {Unsent[]} In the order of the keys. The browser's storage has a copy, which outlasts this window. */
  #unsent = [];
  #windowId = [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");
  #stepsMade = 0;
  #sending = false;

  constructor() {
    super();
    window.addEventListener("beforeunload", (event) => {
      if (this.#unsent.length) event.preventDefault();
    });
  }

  get unsentCount() {
    return this.#unsent.length;
  }

  /** @type {(runId: string, card: Card) => Line[]} */
  standing(runId, card) {
    const name = nameOf(card);
    const stored = this.#stored.get(runId + name) ?? new Map();
    const unsent = this.#unsent
      .filter(({ run, step }) => run.id === runId && !stored.has(step.id))
      .flatMap(({ lines }) => lines.filter((line) => nameOf(line) === name));
    return standingLines([...[...stored.values()].sort((a, b) => a.time - b.time), ...unsent]);
  }

  /**
   * Takes in stored lines. The log only grows, so an answer that comes late can take nothing away.
   * @type {(runId: string, lines: Line[]) => void}
   */
  learn(runId, lines) {
    for (const line of lines) {
      const key = runId + nameOf(line);
      this.#stored.set(key, (this.#stored.get(key) ?? new Map()).set(line.step, line));
    }
  }

  /**
   * Queues a step. `touched` are its choices, or those of the step that it undoes. Returns the step's id.
   * @type {(run: Run, step: Omit<Step, "id">, touched: NonNullable<Step["choices"]>) => string}
   */
  add(run, step, touched) {
    const id = `${this.#windowId}-${++this.#stepsMade}`;
    const lines = touched.map((choice) => ({
      ...choice,
      time: Infinity,
      reviewer: step.reviewer,
      step: id,
      action: step.undoes ? /** @type {const} */ ("undo") : choice.action,
      undoes: step.undoes ?? null,
    }));
    this.#unsent.push({ run, step: { ...step, id }, lines });
    this.#keep();
    this.#send();
    return id;
  }

  /**
   * Takes over the run's steps that an earlier window left unsent. A step that is sent twice is stored once.
   * @param {Run} run
   */
  recover(run) {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(STORAGE_PREFIX) && key !== this.#storageKey);
    for (const key of keys) {
      /** @type {Unsent[]} */
      const left = JSON.parse(localStorage.getItem(key) ?? "[]");
      const ofRun = left.filter((unsent) => unsent.run.id === run.id);
      if (!ofRun.length) continue;
      this.#unsent.push(...ofRun.map((unsent) => ({ ...unsent, run })));
      this.#keep();
      const ofOtherRuns = left.filter((unsent) => unsent.run.id !== run.id);
      keepUnder(key, ofOtherRuns);
    }
    this.#send();
  }

  /** Resolves once every step is stored, and fails if sending does. */
  async saved() {
    while (this.#unsent.length) {
      await new Promise((changed) => this.addEventListener("change", changed, { once: true }));
      if (this.failure)
        throw new Error(`Nothing was saved, because some decisions are not stored yet. ${this.failure}`);
    }
  }

  get #storageKey() {
    return STORAGE_PREFIX + this.#windowId;
  }

  #keep() {
    keepUnder(this.#storageKey, this.#unsent);
  }

  /** One request at a time, so that the log has the steps in the order of the keys. */
  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.#unsent.length) {
      try {
        await this.#sendOldest();
        this.failure = null;
      } catch (error) {
        this.failure = /** @type {Error} */ (error).message;
      }
      this.dispatchEvent(new Event("change"));
      if (this.failure) await new Promise((later) => setTimeout(later, RETRY_MS));
    }
    this.#sending = false;
  }

  async #sendOldest() {
    const { run } = this.#unsent[0];
    const batch = this.#unsent.filter((unsent) => unsent.run.id === run.id).slice(0, MOST_SENT_AT_ONCE);
    const answer = await ask("review", { run: run.name }, { steps: batch.map(({ step }) => step) });
    this.learn(run.id, answer.lines);
    this.#unsent = this.#unsent.filter((unsent) => !batch.includes(unsent));
    this.#keep();
    for (const detail of answer.refusals) this.dispatchEvent(new CustomEvent("refused", { detail }));
  }
}

/** @type {(key: string, unsent: Unsent[]) => void} */
function keepUnder(key, unsent) {
  try {
    if (unsent.length) localStorage.setItem(key, JSON.stringify(unsent));
    else localStorage.removeItem(key);
  } catch {
    // The storage is full. The steps are still sent from memory, and closing the window still warns.
  }
}
