// Holds the one state, and keeps the picture and the URL in step with it. All else listens to it.
import { COLOURS, TABS } from "#schema";
import { asCentre, boundsOf, fitted, fromCentre } from "#assets/graph/camera.mjs";
import { Stage } from "#assets/graph/stage.mjs";
import { membersOf } from "#assets/model/focus.mjs";
import { buildScene } from "#assets/model/scene.mjs";
import {
  changed,
  differsLittle,
  fromQuery,
  holds,
  namesNoView,
  pick,
  resolve,
  same,
  toQuery,
} from "#assets/model/state.mjs";
import { byId } from "#assets/shell/dom.mjs";
/** @import { Bounds, Change, Frame, Key, Outline, Scene, State } from "#assets/model/types.mjs" */

const REST_MS = 280;
const COLLAPSE_ABOVE = 3000;
const DARK = window.matchMedia("(prefers-color-scheme: dark)");

/**
 * @typedef {object} Source
 * @property {(key: Key, state: State) => Promise<Frame> | Frame} frame
 * @property {(state: State) => Promise<number[]> | number[]} followed Of a community that the frame lacks.
 * @property {(inputs: Change) => Promise<Partial<Frame>>} [overlay]
 */
/** @typedef {{key: Key, frame: Frame, previous?: Frame, scene: Scene, view: State}} Shown */

/**
 * Listeners hear "change" at once, "move" when the picture starts to change, "drawn" when `shown` is on the canvas
 * or has been withdrawn, "wait" while a frame is slow to come, and "rest" when nothing has happened for a moment.
 */
export class Explorer extends EventTarget {
  /** As the URL has it. */
  state = fromQuery(location.search);
  /** The state with every choice made that it leaves to the run. Controls and panels show this. */
  view = this.state;
  /** @type {Outline | null} */
  outline = null;
  /** @type {Key | null} */
  key = null;
  /** @type {number[]} */
  epochs = [];
  /** @type {Shown | null} What the picture, the scores and the legend all show. */
  shown = null;
  /** @type {[string, string] | null} A title and a text, in the place of the picture. */
  problem = null;
  /** A slider is being dragged, or the epochs are playing. */
  held = false;
  #turn = 0;
  #settled = 0;
  #timer = 0;
  /** @type {{subject: string, bounds?: Bounds}} */
  #framing = { subject: "" };

  /** @param {Source} source */
  constructor(source) {
    super();
    this.source = source;
    this.stage = new Stage(byId("stage"), () => this.render());
    window.addEventListener("popstate", () => this.#become(fromQuery(location.search)));
    DARK.addEventListener("change", () => this.render());
  }

  /** @param {Change} change */
  go(change) {
    const next = changed(this.state, change);
    if (!same(next, this.state)) this.#become(next);
  }

  /** @param {State} state */
  #become(state) {
    const other = state.run !== this.state.run;
    this.state = state;
    if (other) this.close(["Opening the run…", ""]);
    else this.render();
  }

  /** @param {Outline} outline */
  open(outline) {
    Object.assign(this, { outline, state: { ...this.state, run: outline.run } });
    if (outline.few && namesNoView(location.search) && this.state.tab === "graph" && outline.run !== null) {
      this.state.tab = "matrix";
      history.replaceState(null, "", toQuery(this.state));
    }
    this.render();
  }

  /**
   * Takes every figure of the run off the page.
   * @param {[string, string]} problem
   */
  close(problem) {
    Object.assign(this, { outline: null, problem });
    this.render();
  }

  /**
   * Move through the epochs or the layers. False at either end.
   * @type {(field: "epoch" | "layer", by: number) => boolean}
   */
  step(field, by) {
    /** @type {(number | string)[]} */
    const values = field === "epoch" ? this.epochs : (this.outline?.layers ?? []);
    const next = this.key ? values[values.indexOf(this.key[field]) + by] : undefined;
    if (next !== undefined) this.go({ [field]: next });
    return next !== undefined;
  }

  /**
   * Follows the classes that a community has on the screen, or lets go of the one that is followed.
   * Without an id, it goes through the communities, from the smallest, in which a change is easiest to see.
   * @param {number} [id]
   */
  follow(id) {
    if (!this.shown) return;
    const { frame, scene } = this.shown;
    const ids = frame.communities.map((community) => community.id).reverse();
    const community = id ?? ids[(ids.indexOf(scene.focus.community ?? NaN) + 1) % ids.length];
    if (community === scene.focus.community) this.go({ community: null });
    else this.go({ community, followed: membersOf(frame, community) });
  }

  /** The user has moved the camera, which needs no new scene. */
  steered() {
    const { camera, width, height } = this.stage;
    this.state = { ...this.state, camera: asCentre(camera, width, height) };
    this.#move();
  }

  /** @returns {Promise<void>} */
  async render() {
    const turn = ++this.#turn;
    const { outline } = this;
    ({ key: this.key, epochs: this.epochs } = outline ? resolve(outline, this.state) : { key: null, epochs: [] });
    const { key, epochs } = this;
    const view = (this.view = this.#resolved());
    this.dispatchEvent(new Event("change"));
    this.#move();
    if (!outline || !key) return this.#withdraw(turn);
    try {
      const { source } = this;
      const earlier = view.community === null ? undefined : epochs[epochs.indexOf(key.epoch) - 1];
      const { overlay, stage, inputs } = TABS[view.tab];
      const [frame, previous, overlaid] = await Promise.all([
        source.frame(key, view),
        earlier === undefined ? undefined : source.frame({ ...key, epoch: earlier }, view),
        overlay && stage && holds(stage, view) ? source.overlay?.(pick(view, ["tab", ...inputs])) : undefined,
      ]);
      if (turn !== this.#turn) return undefined;
      if (view.community !== null && !view.followed.length) {
        // A link may name only a community. From here on, it is its classes that are followed.
        const members = membersOf(frame, view.community);
        const followed = members.length ? members : await source.followed(view);
        if (turn !== this.#turn) return undefined;
        this.state = { ...this.state, followed };
        if (followed.length) return await this.render();
      }
      const given = { frame: overlaid ? { ...frame, ...overlaid } : frame, previous };
      return this.#show({ ...given, key, view, scene: buildScene(outline, given, view) }, outline, turn);
    } catch (error) {
      if (turn === this.#turn) this.problem = ["This frame cannot be shown", /** @type {Error} */ (error).message];
      return this.#withdraw(turn);
    }
  }

  /** @returns {State} */
  #resolved() {
    const { state, outline, key } = this;
    const theme = state.theme ?? (DARK.matches ? "dark" : "light");
    if (!outline || !key) return { ...state, theme };
    const lam =
      key.lam ?? (outline.series.some((each) => each.lam === state.lam) ? state.lam : null) ?? outline.first.lam;
    const offered = [...Object.keys(outline.groupings), outline.causes && COLOURS.by_cause];
    const colour = offered.includes(state.colour) ? state.colour : null;
    return {
      ...state,
      ...key,
      theme,
      lam,
      colour,
      collapsed: state.collapsed ?? outline.labels.length > COLLAPSE_ABOVE,
    };
  }

  /** @param {number} turn */
  #withdraw(turn) {
    if (turn !== this.#turn) return;
    Object.assign(this, { shown: null });
    this.#settled = turn;
    this.stage.show(null, this.stage.camera);
    this.dispatchEvent(new Event("drawn"));
  }

  /** @type {(shown: Shown, outline: Outline, turn: number) => void} */
  #show(shown, outline, turn) {
    this.#move();
    // Measuring forces a layout, and a step to another epoch leaves the stage's size as it is.
    if (!this.shown || this.shown.key.epoch === shown.key.epoch) this.stage.measure();
    this.stage.show(shown.scene, this.#cameraFor(shown.scene, outline), () => {
      Object.assign(this, { shown, problem: null });
      this.#settled = turn;
      this.dispatchEvent(new Event("drawn"));
    });
  }

  /**
   * The user's camera, or else one that stays put while scrubbing, and draws back to keep all classes in view.
   * @type {(scene: Scene, outline: Outline) => import("#assets/model/types.mjs").Camera}
   */
  #cameraFor({ nodes, focus }, outline) {
    const { camera, run, followed, only, around } = this.state;
    const { width, height } = this.stage;
    if (camera && camera[0] > 0) {
      return same(camera, asCentre(this.stage.camera, width, height))
        ? this.stage.camera
        : fromCentre(camera, width, height);
    }
    const subject = JSON.stringify([run, followed, only, around]);
    const earlier = subject === this.#framing.subject ? this.#framing.bounds : undefined;
    const bounds = focus.kind === "all" ? outline.bounds : boundsOf(nodes, earlier);
    this.#framing = { subject, bounds };
    return fitted(bounds, width, height);
  }

  #move() {
    this.stage.moving = true;
    this.dispatchEvent(new Event("move"));
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => this.#rest(), REST_MS);
  }

  #rest() {
    if (this.held || ((this.stage.gliding || this.#settled !== this.#turn) && !document.hidden)) {
      if (this.#settled !== this.#turn) this.dispatchEvent(new Event("wait"));
      this.#timer = window.setTimeout(() => this.#rest(), 60);
      return;
    }
    const linked = fromQuery(location.search);
    if (!same(linked, this.state)) {
      // What the address left to the page is filled in without a further entry in the history.
      const { run, followed } = this.state;
      const completed = {
        ...linked,
        run: linked.run ?? run,
        followed: linked.followed.length ? linked.followed : followed,
      };
      const minor = differsLittle(completed, this.state);
      history[minor ? "replaceState" : "pushState"](null, "", toQuery(this.state));
    }
    this.stage.moving = false;
    this.stage.redraw();
    this.dispatchEvent(new Event("rest"));
  }
}
