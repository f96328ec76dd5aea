// Holds the state, and keeps the picture, the controls and the URL in step with it.

import { showControls } from "./controls.mjs";
import { byId, element } from "./dom.mjs";
import { boundsOf } from "./geometry.mjs";
import { showReadout } from "./readout.mjs";
import { UNIT, buildScene } from "./scene.mjs";
import { Stage } from "./stage.mjs";
import { changed, fromQuery, nameOfKey, resolve, same, toQuery } from "./state.mjs";

const REST_MS = 280;
const DARK = window.matchMedia("(prefers-color-scheme: dark)");

/**
 * `source.frame(key, state)` gives a frame or a promise of one. Listeners hear "change" at once, "move" when
 * the picture starts to change, "drawn" when it is on the canvas, and "rest" when nothing has for a moment.
 */
export class Explorer extends EventTarget {
  state = fromQuery(location.search);
  outline = null;
  key = null;
  epochs = [];
  held = false;
  #turn = 0;
  #timer = null;
  #framedFor = null;

  constructor(source) {
    super();
    this.source = source;
    this.stage = new Stage(byId("stage"), {
      pick: (mark, shift) => this.pick(mark, shift),
      resize: () => this.refit(),
      steer: () => {
        this.state = { ...this.state, camera: this.stage.view };
        this.#framedFor = this.#framing();
        this.#move();
      },
    });
    window.addEventListener("popstate", () => this.#become(fromQuery(location.search)));
    DARK.addEventListener("change", () => this.render());
  }

  get theme() {
    return ["light", "dark"].includes(this.state.theme) ? this.state.theme : DARK.matches ? "dark" : "light";
  }

  go(change) {
    const next = changed(this.state, change);
    if (!same(next, this.state)) this.#become(next);
  }

  #become(state) {
    if (state.run !== this.state.run) this.outline = null;
    this.state = state;
    this.render();
  }

  /** Move through the epochs or the layers. False at either end. */
  step(field, by) {
    const values = field === "epoch" ? this.epochs : (this.outline?.layers ?? []);
    const next = values[values.indexOf(this.key?.[field]) + by];
    if (next !== undefined) this.go({ [field]: next });
    return next !== undefined;
  }

  pick(mark, shift) {
    const { node, edge } = mark ?? {};
    if (node?.members) this.go({ open: [...this.state.open, node.community] });
    else if (node?.index !== undefined && shift)
      this.go({ only: [...new Set([...this.state.only, this.state.node ?? node.index, node.index])] });
    else if (node?.index !== undefined) this.go({ node: node.index, edge: null });
    else if (edge?.source.index !== undefined && edge.target.index !== undefined)
      this.go({ edge: [edge.source.index, edge.target.index], node: null });
    else if (!mark) this.go({ node: null, edge: null });
  }

  refit() {
    this.#framedFor = null;
    this.render();
  }

  async render() {
    const turn = ++this.#turn;
    const { outline, state } = this;
    if (document.documentElement.dataset.theme !== this.theme) {
      document.documentElement.dataset.theme = this.theme;
      const style = getComputedStyle(document.documentElement);
      this.look = { paper: style.getPropertyValue("--paper"), ink: style.getPropertyValue("--ink") };
    }
    ({ key: this.key, epochs: this.epochs } = outline?.first ? resolve(outline, state) : { key: null, epochs: [] });
    this.dispatchEvent(new Event("change"));
    this.#move();
    const { key, epochs } = this;
    if (!key) return this.stage.clear();
    showControls(outline, key, state, this.source.online);
    const earlier = state.community === null ? undefined : epochs[epochs.indexOf(key.epoch) - 1];
    try {
      const wanted = [key, ...(earlier === undefined ? [] : [{ ...key, epoch: earlier }])];
      const [frame, previous] = await Promise.all(wanted.map((each) => this.source.frame(each, state)));
      if (turn === this.#turn) this.#show(key, frame, previous);
    } catch (error) {
      if (turn === this.#turn) this.notice("This frame cannot be shown", error.message);
    }
    return undefined;
  }

  #show(key, frame, previous) {
    const { outline, state, stage } = this;
    const scene = buildScene(outline, frame, previous, state, this.theme);
    if (this.#framedFor !== this.#framing()) {
      this.#framedFor = this.#framing();
      if (state.camera?.length === 3 && state.camera[0] > 0) stage.view = state.camera;
      else stage.fit(scene.focus.partial ? boundsOf(scene.nodes) : outline.bounds.map((edge) => edge * UNIT));
    }
    this.frame = frame;
    this.notice(null);
    this.#move();
    stage.show(scene, this.look, () => {
      showReadout(key, frame, scene, outline.labels, state);
      byId("graph-panel").dataset.frame = nameOfKey(key);
      this.dispatchEvent(new Event("drawn"));
    });
  }

  /** The camera stays put unless one of these changes. */
  #framing() {
    const { run, community, only, alone, node, camera } = this.state;
    return JSON.stringify([run, community, only, alone && node, camera]);
  }

  /** A message in the place of the picture, or with null the picture again. */
  notice(title, text = "") {
    const host = byId("notice");
    if (title === null && host.hidden) return;
    host.hidden = title === null;
    host.replaceChildren(...(title === null ? [] : [element("h2", {}, title), element("p", {}, text)]));
  }

  #move() {
    Object.assign(this.stage, { moving: true, lent: 0 });
    this.dispatchEvent(new Event("move"));
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#rest(), REST_MS);
  }

  #rest() {
    if (this.held || (this.stage.scene && this.stage.gliding && !document.hidden)) {
      this.#timer = setTimeout(() => this.#rest(), 60);
      return;
    }
    const shown = fromQuery(location.search);
    if (!same(shown, this.state)) {
      const minor = same({ ...shown, camera: null, run: shown.run ?? this.state.run }, { ...this.state, camera: null });
      history[minor ? "replaceState" : "pushState"](null, "", toQuery(this.state));
    }
    this.stage.moving = false;
    this.stage.redraw();
    this.dispatchEvent(new Event("rest"));
  }
}
