// The two canvases, one under Cytoscape and one over it, on which scenes glide into each other.
import { drawGraph, drawLabels, widthOf } from "#assets/graph/canvas.mjs";
import { placeLabels } from "#assets/graph/labels.mjs";
/** @import { Camera, Scene } from "#assets/model/types.mjs" */
/** @import { Label } from "#assets/graph/labels.mjs" */

const GLIDE_MS = 240;
/** A larger scene takes so long to draw that a key would wait for the glide of the key before it. */
const MOST_GLIDING_IN_A_HURRY = 150;
const STILL = window.matchMedia("(prefers-reduced-motion: reduce)");

/** @typedef {{target: Record<string, any>, name: string, from: number, to: number}} Path */

/** @type {(target: Record<string, any>, start: Record<string, any> | undefined, names: string[]) => Path[]} */
const pathsOf = (target, start, names) =>
  start
    ? names
        .filter((name) => start[name] !== target[name])
        .map((name) => ({ target, name, from: start[name], to: target[name] }))
    : [];

/** @typedef {{label: Label, x: number, y: number}} Anchor A label, and where on the screen its node was. */

/** @type {(label: Label, camera: Camera) => {x: number, y: number}} */
const nodeOnScreen = ({ node }, { zoom, x, y }) =>
  node ? { x: node.x * zoom + x, y: node.y * zoom + y } : { x: 0, y: 0 };

/** @type {(labels: Label[], camera: Camera) => Anchor[]} */
const anchorsOf = (labels, camera) => labels.map((label) => ({ label, ...nodeOnScreen(label, camera) }));

/**
 * The labels, moved with their nodes. That is cheaper than placing them anew, and keeps them from flickering.
 * @type {(anchors: Anchor[], camera: Camera) => Label[]}
 */
const carried = (anchors, camera) =>
  anchors.map(({ label, ...anchor }) => {
    const now = nodeOnScreen(label, camera);
    const across = now.x - anchor.x;
    const down = now.y - anchor.y;
    const { minX, minY, maxX, maxY } = label.box;
    const box = { minX: minX + across, minY: minY + down, maxX: maxX + across, maxY: maxY + down };
    return { ...label, x: label.x + across, y: label.y + down, box };
  });

export class Stage {
  /** @type {Scene | null} */
  scene = null;
  /** @type {Camera} */
  camera = { zoom: 1, x: 0, y: 0 };
  /** @type {Label[]} */
  labels = [];
  /** @type {Set<string> | null} The nodes that Cytoscape shows now. */
  lent = null;
  moving = false;
  width = 0;
  height = 0;
  #glide = { start: 0, paths: /** @type {Path[]} */ ([]) };
  /** @type {Anchor[]} The labels as they will stand when the glide ends. */
  #anchors = [];
  #requested = false;
  /** @type {(() => void) | null} */
  #drawn = null;

  /**
   * @param {HTMLElement} host
   * @param {() => void} resized
   */
  constructor(host, resized) {
    this.host = host;
    this.canvases = /** @type {HTMLCanvasElement[]} */ ([...host.querySelectorAll(":scope > canvas")]);
    this.measure();
    new ResizeObserver(() => this.measure() && resized()).observe(host);
  }

  /** True if the size has changed. */
  measure() {
    const { clientWidth: width, clientHeight: height } = this.host;
    if (!width || !height || (width === this.width && height === this.height)) return false;
    Object.assign(this, { width, height });
    const pixels = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    for (const canvas of this.canvases) Object.assign(canvas, pixels);
    return true;
  }

  /**
   * Nodes and the camera start from where they are now.
   * @param {Scene | null} scene
   * @param {Camera} camera
   * @param {() => void} [drawn] Called once the scene is on the canvas.
   */
  show(scene, camera, drawn) {
    const isHurried = performance.now() - this.#glide.start < GLIDE_MS;
    const jumps = STILL.matches || (isHurried && (scene?.nodes.length ?? 0) > MOST_GLIDING_IN_A_HURRY);
    const before = new Map(jumps ? [] : this.scene?.nodes.map((node) => [node.id, node]));
    const paths = scene?.nodes.flatMap((node) => pathsOf(node, before.get(node.id), ["x", "y"])) ?? [];
    const own = { ...camera };
    paths.push(...pathsOf(own, before.size ? this.camera : undefined, ["zoom", "x", "y"]));
    Object.assign(this, { scene, camera: own, lent: null });
    this.#glide = { start: performance.now() - 24, paths };
    this.#anchors = scene && paths.length ? anchorsOf(placeLabels(scene, camera, this, widthOf), camera) : [];
    this.#drawn = drawn ?? null;
    this.redraw();
  }

  get gliding() {
    return this.#glide.paths.length > 0;
  }

  redraw() {
    if (!this.#requested) requestAnimationFrame(() => this.draw());
    this.#requested = true;
  }

  draw() {
    this.#requested = false;
    const { scene, lent, camera, moving } = this;
    const [under, over] = this.canvases.map((each) => /** @type {CanvasRenderingContext2D} */ (each.getContext("2d")));
    if (this.host.dataset.lent !== String(lent !== null)) this.host.dataset.lent = String(lent !== null);
    under.reset();
    if (lent) over.reset();
    const time = Math.min((performance.now() - this.#glide.start) / GLIDE_MS, 1);
    for (const { target, name, from, to } of this.#glide.paths) target[name] = to + (from - to) * (1 - time) ** 3;
    if (time === 1) this.#glide.paths = [];
    if (!scene) return;
    this.labels = this.gliding ? carried(this.#anchors, camera) : placeLabels(scene, camera, this, widthOf);
    drawGraph(under, scene, lent ? scene.nodes.filter(({ id }) => !lent.has(id)) : scene.nodes, camera, moving);
    drawLabels(lent ? over : under, this.labels, scene.theme, moving);
    const drawn = this.#drawn;
    this.#drawn = null;
    drawn?.();
    if (this.gliding) this.redraw();
  }
}
