// Asking the server for each region's panel, and marking those that do not show the view yet.
import { REGIONS } from "#schema";
import { holds, pick, same } from "#assets/model/state.mjs";
import { setProps } from "#assets/shell/dash.mjs";
import { byId, mark } from "#assets/shell/dom.mjs";
import { isPlaying } from "#assets/shell/inputs.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Change } from "#assets/model/types.mjs" */
/** @typedef {{panel: string | null, state: Change, news: unknown[]}} Request */

/** @type {Request} */
const NOTHING = { panel: null, state: {}, news: [] };

export class Panels {
  /** @type {Record<string, unknown>} What the server last reported. */
  news = {};
  /** @type {Record<string, string>} */
  #sent = {};
  #attempt = 0;

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    let frame = explorer.key;
    explorer.addEventListener("change", () => Object.keys(REGIONS).forEach((region) => this.#judge(region)));
    explorer.addEventListener("rest", () => this.refresh());
    explorer.addEventListener("drawn", () => {
      // Scrubbing waits for no panel. They follow a film as fast as they can, and any other change at once.
      const scrubbed = frame && !same(frame, explorer.key);
      if (isPlaying() || (!scrubbed && !explorer.held)) setTimeout(() => this.refresh());
      frame = explorer.key;
    });
    for (const region of Object.keys(REGIONS)) {
      new MutationObserver(([{ oldValue }]) => {
        const subject = (/** @type {Request} */ { panel, state }) => [
          panel,
          state.run,
          state.node,
          state.edge,
          state.sample,
        ];
        if (!same(subject(parse(oldValue)), subject(this.#shown(region)))) byId(region).scrollTop = 0;
        this.#judge(region);
      }).observe(byId(region), { attributeFilter: ["data-shows"], attributeOldValue: true });
    }
    // Dash's clickData drops the customdata of heat maps and flow diagrams, so Plotly is asked directly.
    const follow = (/** @type {any} */ { points }) => {
      const change = [points?.[0]?.customdata].flat()[0];
      if (change) explorer.go(JSON.parse(change));
    };
    // A plot that is drawn anew under a resting pointer loses its listeners, so they are set at each press.
    const listen = (/** @type {Event} */ { target }) => {
      /** @type {any} */
      const plot = target instanceof Element && target.closest("#sheet .js-plotly-plot, #detail .js-plotly-plot");
      plot?.removeListener?.("plotly_click", follow);
      plot?.on?.("plotly_click", follow);
    };
    document.addEventListener("pointerdown", listen, true);
  }

  /** @param {boolean} again Also repeat the requests whose answers were lost. */
  refresh(again = false) {
    for (const region of Object.keys(REGIONS).filter((name) => !byId(name).hidden)) {
      const [host, wanted] = [byId(region), this.#wanted(region)];
      const stamp = JSON.stringify(wanted);
      const awaited = region in this.#sent && this.#sent[region] !== host.dataset.shows;
      const lost = again && awaited && !host.dataset.dashIsLoading;
      if (!lost && (stamp === this.#sent[region] || (awaited && isPlaying()))) continue;
      // News from the server waits while the user has one of the panel's lists open.
      if (host.dataset.stale === "no" && host.querySelector("[data-expanded]:focus")) continue;
      this.#sent[region] = stamp;
      setProps(`${region}-request`, { data: { ...wanted, stamp, attempt: ++this.#attempt } });
    }
  }

  /** @type {(region: string) => Request} */
  #wanted(region) {
    const { view, outline, shown } = this.explorer;
    const panel = REGIONS[region].find(({ when }) => holds(when, view));
    if (!panel || (!outline && panel.inputs.includes("run"))) return NOTHING;
    /** @type {Record<string, unknown>} */
    const news = {
      ...this.news,
      revision: outline?.revision,
      options: outline?.options,
      measured: !!shown?.frame.statistics,
    };
    return { panel: panel.name, state: pick(view, panel.inputs), news: panel.news.map((name) => news[name] ?? null) };
  }

  /** @param {string} region */
  #shown(region) {
    return parse(byId(region).getAttribute("data-shows"));
  }

  /**
   * What belongs to another run or panel is hidden. What belongs to another frame or setting is veiled.
   * @param {string} region
   */
  #judge(region) {
    const [shown, wanted] = [this.#shown(region), this.#wanted(region)];
    const foreign = shown.panel !== wanted.panel || shown.state.run !== wanted.state.run;
    mark(byId(region), "data-stale", foreign ? "foreign" : same(shown.state, wanted.state) ? "no" : "yes");
  }
}

/** @type {(stamp: string | null) => Request} */
const parse = (stamp) => (stamp ? JSON.parse(stamp) : NOTHING);
