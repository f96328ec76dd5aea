// The canvas on which scenes glide into each other.

import { fitted, steer, zoomed } from "./camera.mjs";
import { element } from "./dom.mjs";
import { markAt } from "./geometry.mjs";
import { placeLabels } from "./labels.mjs";
import { paint } from "./painter.mjs";
import { tipOf } from "./readout.mjs";

const GLIDE_MS = 240;
const STILL = window.matchMedia("(prefers-reduced-motion: reduce)");

export class Stage {
  scene = null;
  camera = { zoom: 1, x: 0, y: 0 };
  labels = [];
  moving = false;
  lent = 0;
  #glide = { start: 0, paths: [] };
  #request = null;
  #drawn = null;

  /** `on.pick(mark, shift)` hears of clicks, `on.steer()` of the user moving the camera, `on.resize()` of the host. */
  constructor(host, on) {
    this.on = on;
    this.canvas = element("canvas", { role: "img", "aria-label": "The confusion graph" });
    this.tip = element("div", { class: "tip", hidden: "" });
    host.append(this.canvas, this.tip);
    this.#measure(host);
    new ResizeObserver(() => this.#measure(host) && on.resize()).observe(host);
    steer(this.canvas, () => this.camera, {
      move: (camera) => this.steerTo(camera),
      click: (point, shift) => this.scene && on.pick(this.#markAt(point), shift),
      hover: (point) => this.#hover(point),
    });
  }

  #measure({ clientWidth, clientHeight }) {
    if (!clientWidth || (clientWidth === this.width && clientHeight === this.height)) return false;
    [this.width, this.height] = [clientWidth, clientHeight];
    this.canvas.width = Math.round(clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(clientHeight * devicePixelRatio);
    return true;
  }

  /** Nodes start from where they are now. `drawn` is called once the scene is on the canvas. */
  show(scene, look, drawn) {
    const before = new Map(STILL.matches ? [] : this.scene?.nodes.map((node) => [node.id, node]));
    const moves = scene.nodes.filter(
      ({ id, x, y }) => before.has(id) && (before.get(id).x !== x || before.get(id).y !== y),
    );
    const paths = moves.map((node) => ({
      node,
      from: [before.get(node.id).x, before.get(node.id).y],
      to: [node.x, node.y],
    }));
    Object.assign(this, { scene, look });
    this.#glide = { start: performance.now() - 24, paths };
    this.#drawn = drawn;
    this.tip.hidden = true;
    this.redraw();
  }

  clear() {
    this.scene = null;
    this.redraw();
  }

  get gliding() {
    return this.#glide.paths.length > 0;
  }

  fit(bounds) {
    this.camera = fitted(bounds, this.width, this.height);
  }

  /** The camera as the zoom and the point in the middle, which suits a window of any size. */
  get view() {
    const { zoom, x, y } = this.camera;
    return [
      Number(zoom.toPrecision(3)),
      Math.round((this.width / 2 - x) / zoom),
      Math.round((this.height / 2 - y) / zoom),
    ];
  }

  set view([zoom, x, y]) {
    this.camera = { zoom, x: this.width / 2 - x * zoom, y: this.height / 2 - y * zoom };
  }

  zoomBy(factor) {
    this.steerTo(zoomed(this.camera, factor, [this.width / 2, this.height / 2]));
  }

  steerTo(camera) {
    this.camera = camera;
    this.tip.hidden = true;
    this.on.steer();
    this.redraw();
  }

  redraw() {
    if (this.#request === null) this.#request = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    this.#request = null;
    const pen = this.canvas.getContext("2d");
    pen.reset();
    if (!this.scene) return;
    const time = Math.min((performance.now() - this.#glide.start) / GLIDE_MS, 1);
    const rest = (1 - time) ** 3;
    for (const { node, from, to } of this.#glide.paths) {
      node.x = to[0] + (from[0] - to[0]) * rest;
      node.y = to[1] + (from[1] - to[1]) * rest;
    }
    if (time === 1) this.#glide.paths = [];
    this.labels = placeLabels(this.scene, this.camera, this.width, this.height);
    paint(pen, this.scene, this.labels, this.camera, this.look, {
      scale: devicePixelRatio,
      lent: this.lent,
      moving: this.moving,
    });
    this.#drawn?.();
    this.#drawn = null;
    if (this.gliding) this.redraw();
  }

  #markAt([px, py]) {
    const { zoom, x, y } = this.camera;
    return markAt(this.scene, [(px - x) / zoom, (py - y) / zoom], 8 / zoom);
  }

  #hover(point) {
    const mark = point && this.scene && this.#markAt(point);
    this.tip.hidden = !mark;
    this.canvas.style.cursor = mark ? "pointer" : "";
    if (!mark) return;
    this.tip.textContent = tipOf(mark, this.scene.counted);
    this.tip.style.left = `${Math.max(0, Math.min(point[0] + 14, this.width - this.tip.offsetWidth - 4))}px`;
    this.tip.style.top = `${Math.min(point[1] + 16, this.height - this.tip.offsetHeight - 4)}px`;
  }
}
