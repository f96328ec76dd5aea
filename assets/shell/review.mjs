// The Review tab. A key decides on the entry that is on the screen, or the screen says that it was not taken.
import { cardsOf, choicesFor, choicesForPage, nameOf, nextOpen } from "#assets/model/review.mjs";
import { pick } from "#assets/model/state.mjs";
import { byId } from "#assets/shell/dom.mjs";
import { storedName } from "#assets/shell/review-fields.mjs";
import { ReviewLog } from "#assets/shell/review-log.mjs";
import { ReviewPages, nameOfPlace } from "#assets/shell/review-pages.mjs";
import { ReviewScreen } from "#assets/shell/review-screen.mjs";
import { ask } from "#assets/shell/server.mjs";
/** @import { Card, Choice, Decision, Listing, Page, Progress } from "#assets/model/review.mjs" */
/** @import { Change, State } from "#assets/model/types.mjs" */
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Run } from "#assets/shell/review-log.mjs" */
/**
 * A decision, for the whole `page` or not; an `undo`; or a move of the cursor, `to` a place or by a `step`.
 * @typedef {Partial<Decision> & {page?: boolean, undo?: boolean, to?: number, step?: number, search?: boolean}} Command
 */
/** @typedef {number | "open" | "last"} Arrival Where the cursor goes on a page that is being turned to. */

/** @type {(keyof State)[]} */
const PLACE = ["run", "review", "review_pair", "review_page"];
/** @type {Record<string, Command>} */
const KEYS = {
  k: { decide: "keep" },
  r: { decide: "relabel" },
  d: { decide: "drop" },
  f: { decide: "drop-other" },
  c: { search: true },
  u: { undo: true },
  arrowleft: { step: -1 },
  arrowright: { step: 1 },
};

export class Review {
  #log = new ReviewLog();
  #pages = new ReviewPages((page, place) => this.#learnFrom(page, place));
  #screen = new ReviewScreen({ chosen: (label) => this.#do({ decide: "relabel", label }), named: () => this.#say("") });
  /** @type {{page: Page, place: Change} | null} What is on the screen. The place has the page's number. */
  #shown = null;
  /** @type {number | null} The entry in hand. There is none once the list is finished. */
  #cursor = null;
  /** @type {Arrival | null} */
  #arrival = null;
  /** @type {{step: string, run: Run, reviewer: string, choices: Choice[], place: Change, cursor: number | null}[]} */
  #history = [];
  /** @type {Progress | null} */
  #progress = null;
  /** The place that the screen shows or is waiting for. It is empty if that has to be fetched again. */
  #asked = "";
  /** Whether the screen still shows another page than the wanted one. */
  #waiting = false;
  #notice = "";
  #keysNotTaken = 0;
  #heard = { audit: "", review: "" };
  #fetchingNews = false;

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    explorer.addEventListener("change", () => this.#follow());
    new MutationObserver(() => this.#follow()).observe(byId("sheet"), { attributeFilter: ["data-shows"] });
    this.#log.addEventListener("change", () => {
      this.#draw();
      if (!this.#log.unsentCount) this.#fetchNews();
    });
    this.#log.addEventListener("refused", (event) => this.#say(/** @type {CustomEvent} */ (event).detail));
    document.addEventListener("click", ({ target }) => {
      const command = target instanceof Element && target.closest("[data-review]")?.getAttribute("data-review");
      if (command) this.#do(JSON.parse(command));
    });
    document.addEventListener("change", ({ target }) => {
      if (!(target instanceof HTMLSelectElement) || target.id !== "review-pair") return;
      explorer.go({ review_pair: target.value ? target.value.split(",").map(Number) : null });
    });
    // On the window, it comes before the keys that scrub through epochs.
    window.addEventListener("keydown", (event) => this.#press(event), true);
  }

  /** Resolves once the server has every decision of this window. */
  saved() {
    return this.#log.saved();
  }

  /** @param {{audit?: string, review?: string}} news The first changes with the audit, the second with the log. */
  hear({ audit = "", review = "" }) {
    const before = this.#heard;
    this.#heard = { audit, review };
    if (audit !== before.audit) this.#fetchAgain();
    else if (review !== before.review) this.#fetchNews();
    this.#follow();
    if (this.#shown && !this.#waiting) this.#pages.keepAndFetchAhead(this.#shown.place, this.#shown.page);
  }

  /** @type {(card: Card) => import("#assets/model/review.mjs").Line[]} */
  #standing = (card) => this.#log.standing(this.#shown?.page.listing?.runId ?? "", card);

  /** @param {KeyboardEvent} event */
  #press(event) {
    const command = KEYS[event.key?.toLowerCase()];
    const typing = event.target instanceof Element && event.target.matches("input, select, textarea, [role=slider]");
    if (!command || !byId("review") || typing || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat || command.step) this.#do({ ...command, page: event.shiftKey });
  }

  /** @param {Command} command */
  #do({ decide, label, page, undo, to, step, search }) {
    const listing = this.#shown?.page.listing;
    if ((decide || undo) && this.#shown?.page.readOnly)
      this.#say("This server is read-only, so it stores no decisions.");
    else if (undo) this.#undo();
    else if (!listing || this.#waiting) this.#refuse("the samples had not arrived yet.");
    else if (search) byId("review-class")?.focus();
    else if (decide) this.#decide(listing, { decide, label }, !!page);
    else this.#move(listing, to ?? (this.#cursor ?? listing.entries.length) + (step ?? 0));
    this.#draw();
  }

  /** @type {(listing: Listing, decision: Decision, wholePage: boolean) => void} */
  #decide(listing, decision, wholePage) {
    const [reviewer, place, cursor] = [storedName(), this.#shown?.place ?? {}, this.#cursor];
    if (!reviewer) return this.#refuse("give your name first, at the top. It is stored with each decision.");
    if (cursor === null) return this.#refuse("no sample is in hand. Click one to decide on it again.");
    const choices = wholePage
      ? choicesForPage(listing.entries, decision, this.#standing)
      : choicesFor(listing.entries[cursor], decision, this.#standing);
    const inBulk = wholePage && decision.decide === "relabel";
    if (!choices.length)
      return this.#refuse(inBulk ? "held-out labels are changed only one by one." : "it has nothing to apply to here.");
    const run = { name: place.run ?? null, id: listing.runId };
    const step = this.#log.add(run, { reviewer, choices, only_undecided: wholePage }, choices);
    this.#history.push({ step, run, reviewer, choices, place, cursor });
    if (!this.#keysNotTaken) this.#notice = "";
    if (decision.decide === "clear") return;
    this.#cursor = nextOpen(listing, cursor, this.#standing);
    if (this.#cursor === null) this.#turn(listing, 1, "open");
  }

  /** Takes back this window's last step, and shows its entry again. */
  #undo() {
    const last = this.#history.pop();
    if (!last) return this.#say("There is nothing more to undo from this visit. Clear takes an earlier decision back.");
    this.#log.add(last.run, { reviewer: last.reviewer, undoes: last.step }, last.choices);
    this.#goTo(last.place, last.cursor ?? 0);
  }

  /** @type {(listing: Listing, place: number) => void} */
  #move(listing, place) {
    if (place < 0) this.#turn(listing, -1, "last");
    else if (place >= listing.entries.length) this.#turn(listing, 1, 0);
    else this.#cursor = place;
    this.#say("");
  }

  /** @type {(listing: Listing, by: number, arrival: Arrival) => void} */
  #turn({ page, pages }, by, arrival) {
    if (page + by >= 0 && page + by < pages) this.#goTo({ ...this.#shown?.place, review_page: page + by }, arrival);
  }

  /** @type {(place: Change, arrival: Arrival) => void} */
  #goTo(place, arrival) {
    this.#arrival = arrival;
    this.#asked = "";
    this.explorer.go(place);
    this.#follow();
  }

  #fetchAgain() {
    this.#pages.forget();
    this.#asked = "";
  }

  /** Brings the screen to the state's place. */
  #follow() {
    const host = byId("review");
    const wanted = pick(this.explorer.state, PLACE);
    if (!host) this.#asked = "";
    else if (nameOfPlace(wanted) !== this.#asked) this.#load(wanted);
    else if (!host.children.length) this.#draw();
  }

  /** @param {Change} wanted */
  async #load(wanted) {
    const name = (this.#asked = nameOfPlace(wanted));
    const shown = this.#shown?.place;
    const samePage = shown && nameOfPlace({ ...wanted, review_page: wanted.review_page ?? shown.review_page });
    const staying = !!shown && samePage === nameOfPlace(shown);
    const place = staying ? shown : wanted;
    const ready = this.#pages.ready(place);
    if (ready) return this.#show(ready, place, staying);
    this.#waiting = !staying;
    this.#draw();
    try {
      const page = await this.#pages.fetch(place);
      if (name === this.#asked) this.#show(page, place, staying);
    } catch (error) {
      if (name !== this.#asked) return;
      this.#asked = ""; // the next news from the server starts another attempt
      if (!this.#shown) this.#say(/** @type {Error} */ (error).message);
    }
  }

  /** @type {(page: Page, place: Change, staying: boolean) => void} */
  #show(page, place, staying) {
    const inHand = this.#cursor === null ? undefined : this.#shown?.page.listing?.entries[this.#cursor];
    const { listing } = page;
    const arrival = this.#arrival;
    if (!this.#shown?.page.listing && !this.#keysNotTaken) this.#notice = "";
    if (place.run !== this.#shown?.place.run) this.#progress = listing?.progress ?? null;
    this.#shown = { page, place: { ...place, review_page: listing?.page ?? null } };
    this.#waiting = false;
    this.#arrival = null;
    this.#pages.keepAndFetchAhead(this.#shown.place, page);
    if (!listing?.entries.length) this.#cursor = null;
    else if (typeof arrival === "number") this.#cursor = Math.min(arrival, listing.entries.length - 1);
    else if (arrival === "last") this.#cursor = listing.entries.length - 1;
    else {
      const names = (/** @type {Listing["entries"][0]} */ entry) => cardsOf(entry).map(nameOf).join();
      const same = staying && inHand ? listing.entries.findIndex((entry) => names(entry) === names(inHand)) : -1;
      this.#cursor = same >= 0 ? same : nextOpen(listing, 0, this.#standing);
      if (this.#cursor === null && arrival === "open") this.#turn(listing, 1, "open");
      else if (!staying) this.#cursor ??= 0;
    }
    this.#progress ??= listing?.progress ?? null;
    this.#draw();
    if (this.#progress && listing && this.#progress !== listing.progress) this.#fetchNews();
  }

  /** @type {(page: Page, place: Change) => void} */
  #learnFrom({ listing, readOnly }, place) {
    if (!listing) return;
    this.#log.learn(listing.runId, listing.lines);
    if (!readOnly) this.#log.recover({ name: place.run ?? null, id: listing.runId });
  }

  /** Fetches the progress, and the lines that this or any other window has added since the last time. */
  async #fetchNews() {
    const [shown, known] = [this.#shown, this.#progress];
    if (!shown?.page.listing || !known) return;
    if (this.#fetchingNews) {
      this.#heard.review = ""; // so that the next poll asks again
      return;
    }
    this.#fetchingNews = true;
    const news = await ask("review/news", { run: shown.place.run, since: known.logged }).catch(() => null);
    this.#fetchingNews = false;
    if (!news) this.#heard.review = "";
    if (!news || shown.place.run !== this.#shown?.place.run) return;
    if (news.lines) this.#log.learn(shown.page.listing.runId, news.lines);
    this.#progress = news.progress ?? null;
    if (!news.lines || news.progress.counts.disputes !== known.counts.disputes) this.#fetchAgain();
    this.#follow();
    this.#draw();
  }

  /** @param {string} reason */
  #refuse(reason) {
    const keys = ++this.#keysNotTaken;
    this.#notice = `${keys === 1 ? "A key was" : `${keys} keys were`} not taken: ${reason}`;
  }

  /** @param {string} notice */
  #say(notice) {
    this.#notice = notice;
    this.#keysNotTaken = 0;
    this.#draw();
  }

  #draw() {
    this.#screen.draw({
      page: this.#shown?.page ?? null,
      progress: this.#progress,
      pair: String(this.#shown?.place.review_pair ?? ""),
      cursor: this.#cursor,
      standing: this.#standing,
      waiting: this.#waiting,
      undoable: this.#history.length > 0,
      unsent: this.#log.unsentCount,
      failure: this.#log.failure,
      notice: this.#notice,
    });
  }
}
