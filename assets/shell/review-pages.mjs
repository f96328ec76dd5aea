// The pages of a review's lists. Those ahead are fetched early, so that a fast reviewer does not wait at a page's end.
import { ask } from "#assets/shell/server.mjs";
/** @import { Page } from "#assets/model/review.mjs" */
/** @import { Change } from "#assets/model/types.mjs" */

/** Two presses of Shift and a key in a row each finish a page. */
const PAGES_AHEAD = 2;
const MOST_KEPT = 12;

/** @param {Change} place A run, a list, a pair of classes and a page. */
export const nameOfPlace = ({ run, review, review_pair, review_page }) =>
  JSON.stringify([run, review, review_pair, review_page]);

export class ReviewPages {
  /** @type {Map<string, {answer: Promise<Page>, page?: Page}>} */
  #kept = new Map();

  /** @param {(page: Page, place: Change) => void} arrived Is told of each page before anyone else has it. */
  constructor(arrived) {
    this.arrived = arrived;
  }

  /** @param {Change} place */
  ready(place) {
    return this.#kept.get(nameOfPlace(place))?.page;
  }

  /** @type {(place: Change) => Promise<Page>} */
  fetch(place) {
    const name = nameOfPlace(place);
    const known = this.#kept.get(name);
    if (known) return known.answer;
    const { run, ...state } = place;
    /** @type {{answer: Promise<Page>, page?: Page}} */
    const entry = {
      answer: ask("review", { run, state: JSON.stringify(state) }).then(
        (page) => {
          this.arrived(page, place);
          return (entry.page = page);
        },
        (error) => {
          this.#kept.delete(name);
          throw error;
        },
      ),
    };
    // Without a number, the page is the first with something to decide, which changes as the review goes on.
    if (place.review_page !== null) this.#kept.set(name, entry);
    for (const oldest of [...this.#kept.keys()].slice(0, -MOST_KEPT)) this.#kept.delete(oldest);
    return entry.answer;
  }

  /** @type {(place: Change, page: Page) => void} `place` has the page's number. */
  keepAndFetchAhead(place, page) {
    if (!page.listing) return;
    this.#kept.delete(nameOfPlace(place));
    this.#kept.set(nameOfPlace(place), { answer: Promise.resolve(page), page });
    const last = Math.min(page.listing.page + PAGES_AHEAD, page.listing.pages - 1);
    for (let number = page.listing.page + 1; number <= last; number++)
      this.fetch({ ...place, review_page: number }).catch(() => null); // it is asked for again when it is needed
  }

  forget() {
    this.#kept.clear();
  }
}
