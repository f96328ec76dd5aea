// The Review tab. A decision shows at once and is sent afterwards. If it is refused, the stored ones come back.
import { choicesFor, nextUndecided } from "#assets/model/review.mjs";
import { pick } from "#assets/model/state.mjs";
import { toast } from "#assets/shell/commands.mjs";
import { all, byId, element, fill } from "#assets/shell/dom.mjs";
import { focus, head, pageBar, tiles } from "#assets/shell/review-view.mjs";
import { ask } from "#assets/shell/server.mjs";
/** @import { Action, Choices, Page } from "#assets/model/review.mjs" */
/** @import { Change, State } from "#assets/model/types.mjs" */
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @typedef {{decide?: Action, label?: number, page?: boolean, undo?: boolean, at?: number, step?: number}} Command */

/** @type {(keyof State)[]} */
const PLACE = ["run", "review", "review_pair", "review_page"];
/** @type {Record<string, Command>} */
const KEYS = {
  k: { decide: "keep" },
  r: { decide: "relabel" },
  d: { decide: "drop" },
  u: { undo: true },
  arrowleft: { step: -1 },
  arrowright: { step: 1 },
};

export class Review {
  /** @type {Page | null} */
  #page = null;
  /** @type {{before: Choices, place: Change, cursor: number, samples: string}[]} */
  #history = [];
  /** @type {Promise<unknown>} Requests go one after another, so a page is fetched after the decisions before it. */
  #queue = Promise.resolve();
  /** @type {number | null} Where the cursor goes on the page that is being fetched. */
  #arriving = null;
  #cursor = 0;
  #asked = "";
  #loads = 0;
  #busy = false;
  #news = "";

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    explorer.addEventListener("change", () => this.#follow());
    new MutationObserver(() => this.#follow()).observe(byId("sheet"), { attributeFilter: ["data-shows"] });
    document.addEventListener("click", ({ target }) => {
      const given = target instanceof Element && target.closest("[data-review]")?.getAttribute("data-review");
      if (given) this.#do(JSON.parse(given));
    });
    document.addEventListener("change", ({ target }) => {
      if (!(target instanceof HTMLSelectElement) || !target.closest("#review")) return;
      const numbers = target.value ? target.value.split(",").map(Number) : null;
      target.blur();
      if (target.id === "review-pair") explorer.go({ review_pair: numbers });
      else if (numbers) this.#do({ decide: "relabel", label: numbers[0] });
    });
    // On the window, it comes before the keys that scrub through epochs.
    window.addEventListener("keydown", (event) => this.#press(event), true);
  }

  /** @param {string} news Changes with the audit and its job. */
  hear(news) {
    this.#news = news;
    this.#follow();
  }

  get #place() {
    return pick(this.explorer.state, PLACE);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const command = KEYS[event.key?.toLowerCase()];
    const typed = event.target instanceof Element && event.target.matches("input, select, textarea, [role=slider]");
    if (!command || !byId("review") || typed || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat || command.step) this.#do({ ...command, page: event.shiftKey });
  }

  #follow() {
    const [host, place] = [byId("review"), this.#place];
    const wanted = host ? JSON.stringify([place, this.#news]) : "";
    if (wanted !== this.#asked && host) this.#load(place);
    else if (host && !host.children.length) this.#draw();
    this.#asked = wanted;
  }

  /** @param {Change} place */
  #load(place) {
    const [own, { run, ...state }] = [++this.#loads, place];
    this.#busy = true;
    byId("review")?.setAttribute("aria-busy", "true");
    this.#queue = this.#queue.then(async () => {
      if (own !== this.#loads) return;
      /** @type {Page} */
      const page = await ask("review", { run, state: JSON.stringify(state) }).catch(({ message }) => ({
        ...{ readOnly: true, working: null, canAudit: false, listing: null },
        warnings: [message],
      }));
      if (own !== this.#loads) return;
      const held = this.#page?.listing?.entries[this.#cursor]?.sample;
      [this.#page, this.#busy] = [page, false];
      if (page.listing) {
        const same = page.listing.entries.findIndex(({ sample }) => sample === held);
        const wanted = this.#arriving ?? (same >= 0 ? same : nextUndecided(page.listing, 0));
        this.#cursor = Math.max(Math.min(wanted, page.listing.entries.length - 1), 0);
        this.#history = this.#history.filter(({ samples }) => samples === page.listing?.samples);
      }
      this.#arriving = null;
      this.#draw();
    });
  }

  /** @param {Command} command */
  #do({ decide, label, page, undo, at, step }) {
    const listing = this.#page?.listing;
    if (!listing?.entries.length || (this.#busy && !undo)) return;
    const [entry, { entries, choices }] = [listing.entries[this.#cursor], listing];
    const to = at ?? this.#cursor + (step ?? 0);
    if ((decide || undo) && this.#page?.readOnly) toast("This server is read-only, so it stores no decisions.");
    else if (undo) this.#undo();
    else if (decide) {
      const made = choicesFor(page ? entries.filter(({ sample }) => !choices[sample]) : [entry], decide, label);
      if (!Object.keys(made).length) return;
      const before = Object.fromEntries(Object.keys(made).map((sample) => [sample, choices[Number(sample)] ?? null]));
      const place = { ...this.#place, review_page: listing.page };
      this.#history.push({ before, place, cursor: this.#cursor, samples: listing.samples });
      this.#send(made);
      const next = nextUndecided(listing, this.#cursor);
      if (next >= 0) this.#cursor = next;
      else this.#turn(1, null);
    } else if (to in entries) this.#cursor = to;
    else this.#turn(Math.sign(to), to < 0 ? Infinity : 0);
    this.#draw();
  }

  /** With nothing done since the page was opened, it takes back the decision under the cursor. */
  #undo() {
    const [last, entry] = [this.#history.pop(), this.#page?.listing?.entries[this.#cursor]];
    if (!last) return entry && !this.#busy && this.#send({ [entry.sample]: null });
    this.#send(last.before);
    const here = { ...this.#place, review_page: this.#page?.listing?.page };
    if (!this.#busy && JSON.stringify(here) === JSON.stringify(last.place)) this.#cursor = last.cursor;
    else {
      this.#arriving = last.cursor;
      this.explorer.go(last.place);
      this.#load(last.place);
    }
  }

  /** @type {(step: number, cursor: number | null) => void} */
  #turn(step, cursor) {
    const { page = 0, pages = 0 } = this.#page?.listing ?? {};
    if (page + step < 0 || page + step >= pages) return;
    this.#arriving = cursor;
    this.explorer.go({ review_page: page + step });
    this.#follow();
  }

  /** @param {Choices} choices */
  #send(choices) {
    const [listing, { run }] = [this.#page?.listing, this.explorer.state];
    if (!listing) return;
    Object.assign(listing.choices, choices);
    this.#queue = this.#queue.then(async () => {
      try {
        listing.progress = (await ask("review", { run }, { samples: listing.samples, choices })).progress;
        this.#draw();
      } catch (error) {
        toast(`Not stored. ${/** @type {Error} */ (error).message}`);
        this.#history = [];
        this.#load(this.#place);
      }
    });
  }

  #draw() {
    const [host, page, cursor] = [byId("review"), this.#page, this.#cursor];
    if (!host || !page) return;
    if (!host.children.length)
      host.append(...["head", "focus", "bar", "tiles"].map((name) => element("div", { class: name })));
    const [top, middle, bar, list] = /** @type {HTMLElement[]} */ ([...host.children]);
    const { listing, readOnly } = page;
    const [entry, undoable] = [listing?.entries[cursor], this.#history.length > 0];
    const shown = [this.#loads, this.#busy, listing?.choices];
    host.setAttribute("aria-busy", String(this.#busy));
    fill(top, [shown, listing?.progress], () => head(page));
    fill(middle, [shown, cursor, undoable], () =>
      listing && entry
        ? focus(listing, entry, !readOnly, undoable)
        : [listing && element("p", { class: "muted" }, listing.empty)],
    );
    const pair = String(this.explorer.state.review_pair ?? "");
    fill(bar, shown, () => (listing && entry ? pageBar(listing, pair, !readOnly) : []));
    fill(list, [shown, cursor], () => (listing ? tiles(listing, cursor) : []));
    list.classList.toggle("pictured", !!listing?.entries.some(({ jpeg }) => jpeg));
    all("[aria-current=true]", list)[0]?.scrollIntoView({ block: "nearest" });
  }
}
