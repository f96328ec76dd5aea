// The Review tab's parts in their places. Each is rebuilt only when what it shows has changed.
import { cardsOf, nameOf } from "#assets/model/review.mjs";
import { all, byId, element, fill, mark } from "#assets/shell/dom.mjs";
import { classField, nameField, storedName } from "#assets/shell/review-fields.mjs";
import { buttons, inHand, lists, notes, pageBar, status, tiles } from "#assets/shell/review-view.mjs";
/** @import { Page, Progress, Standing } from "#assets/model/review.mjs" */
/**
 * @typedef {object} Shown
 * @property {Page | null} page
 * @property {Progress | null} progress
 * @property {string} pair The pair of classes that the list is narrowed to.
 * @property {number | null} cursor
 * @property {Standing} standing
 * @property {boolean} waiting
 * @property {boolean} undoable
 * @property {number} unsent
 * @property {string | null} failure Why the unsent steps could not be sent.
 * @property {string} notice
 */

/** @type {(name: string, ...children: HTMLElement[]) => HTMLElement} */
const part = (name, ...children) => element("div", { class: name }, ...children);

export class ReviewScreen {
  /** @type {string[]} */
  #classes = [];
  /** @type {object | undefined} */
  #scrolledTo;
  #lists = part("bar lists");
  #status = part("bar");
  #notes = part("notes");
  #inHand = part("compared");
  #buttons = part("buttons");
  #pageBar = part("bar");
  #tiles = part("tiles");
  #notice = element("p", { id: "review-notice", class: "warning", role: "status" });

  /** @param {{chosen: (label: number) => void, named: () => void}} listeners */
  constructor({ chosen, named }) {
    this.nameField = nameField(named);
    this.classField = classField(() => this.#classes, chosen);
    this.focus = part("focus", this.#inHand, part("bar", this.#buttons, this.classField), this.#notice);
    this.head = part("head", part("top", this.#lists, this.nameField), this.#status, this.#notes);
  }

  /** @param {Shown} shown */
  draw(shown) {
    const host = byId("review");
    if (!host) return;
    if (!host.contains(this.head)) host.replaceChildren(this.head, this.focus, this.#pageBar, this.#tiles);
    const { page, progress, cursor, standing } = shown;
    const listing = page?.listing ?? null;
    const entries = listing?.entries ?? [];
    const entry = cursor === null ? undefined : entries[cursor];
    const writable = !!listing && !page?.readOnly;
    const cards = entries.flatMap(cardsOf);
    const ofPage = [listing?.name, listing?.page, listing?.pages, cards.map(nameOf), cards.map(standing), writable];
    this.#classes = listing?.classes ?? [];
    this.#notice.textContent = shown.notice;
    this.nameField.hidden = !writable;
    this.classField.hidden = !writable || !entry;
    mark(this.nameField, "data-needed", !storedName());
    mark(host, "aria-busy", String(shown.waiting));
    fill(this.#lists, [listing?.name, progress?.counts], () => (listing && progress ? lists(listing, progress) : []));
    fill(this.#status, [ofPage, progress, shown.unsent, shown.failure], () => status(shown));
    fill(this.#notes, [{ ...page, listing: null }, progress?.unmatched], () => (page ? notes(page, progress) : []));
    fill(this.#inHand, [ofPage, cursor], () => (listing ? inHand(listing, entry, standing) : []));
    fill(this.#buttons, [ofPage, cursor, shown.undoable], () => (listing ? buttons(listing, entry, shown) : []));
    fill(this.#pageBar, [ofPage, shown.pair], () => (listing && entries.length ? pageBar(listing, shown) : []));
    fill(this.#tiles, [ofPage, cursor], () => (listing ? tiles(listing, cursor, standing) : []));
    this.#tiles.classList.toggle(
      "pictured",
      entries.some(({ jpeg }) => jpeg),
    );
    if (this.#scrolledTo !== entry) this.#showCurrentTile();
    this.#scrolledTo = entry;
  }

  /** Only the tiles scroll. In a low window, scrollIntoView would also move the sample in hand out of sight. */
  #showCurrentTile() {
    const tile = all("[aria-current=true]", this.#tiles)[0]?.getBoundingClientRect();
    const list = this.#tiles.getBoundingClientRect();
    if (tile) this.#tiles.scrollTop += Math.min(tile.top - list.top, 0) + Math.max(tile.bottom - list.bottom, 0);
  }
}
