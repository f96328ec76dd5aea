// At rest, Cytoscape shows the nodes. It has the camera and the pointer throughout. It never gets the edges:
// taking in thousands of them blocks the page, and the canvas draws them many times faster.
import { COLOURS, MARKS } from "#schema";
import { edgeAt, reachOf } from "#assets/graph/geometry.mjs";
import { same } from "#assets/model/state.mjs";
/** @import { Core, ElementDefinition, EventObject } from "cytoscape" */
/** @import { Stage } from "#assets/graph/stage.mjs" */
/** @import { EdgeMark, NodeMark, Scene, Theme } from "#assets/model/types.mjs" */

const MOST_NODES = 1200;
const MOST_CHANGES_AT_ONCE = 250;
const POINTER_PIXELS = 8;
/** Cytoscape's own zoom triples with one notch of a wheel. A pinch on a touchpad comes as many small turns. */
const WHEEL = { perPixel: 0.002, perPinchedPixel: 0.01, pixelsPerLine: 33, largestStep: 1.3 };

/**
 * @typedef {object} Gestures
 * @property {(mark: NodeMark | EdgeMark | undefined, shift: boolean) => void} tap
 * @property {(mark: NodeMark | EdgeMark | undefined, at: {x: number, y: number}) => void} hover
 * @property {(nodes: NodeMark[]) => void} box
 * @property {(node: NodeMark, across: number, down: number) => void} drag
 * @property {() => void} steer
 */

/** @type {(node: NodeMark, theme: Theme) => ElementDefinition} */
function elementOf({ id, label, x, y, radius, shape, colour, opacity, hollow, ringed, community }, theme) {
  const rim = hollow ? MARKS.rim * radius : 0;
  const look = { size: 2 * reachOf(shape, radius) - rim, rim, fill: hollow ? COLOURS.paper[theme] : colour };
  return {
    data: { id, label, community, shape, colour, opacity, ringed, ink: COLOURS.ink[theme], ...look },
    position: { x, y },
  };
}

export class Nodes {
  /** @type {Core | null} */
  #cy = null;
  /** @type {Scene | null} */
  #given = null;
  /** @type {Map<string, ElementDefinition>} What Cytoscape was last given, by id. */
  #held = new Map();
  #partly = false;
  #stamp = 0;
  #placing = false;

  /**
   * @param {Stage} stage
   * @param {{instance: () => Core | undefined, give: (elements: ElementDefinition[]) => void}} host
   * @param {Gestures} on
   */
  constructor(stage, host, on) {
    this.stage = stage;
    this.host = host;
    this.on = on;
  }

  /**
   * Hands the stage's scene over, and calls `shown` unless the picture has moved on by then.
   * @param {() => void} shown
   */
  lend(shown) {
    const { stage } = this;
    const { scene } = stage;
    if (!scene || stage.moving) return;
    const cy = this.host.instance();
    if (this.#given !== scene) this.#give(scene);
    if (!cy?.nodes(`[stamp = ${this.#stamp}]`).length) {
      setTimeout(() => stage.scene === scene && this.lend(shown), 20);
      return;
    }
    if (cy !== this.#cy) this.#listen((this.#cy = cy));
    cy.resize();
    this.followCamera();
    cy.one("render", () => {
      if (stage.moving || stage.scene !== scene) return;
      if (this.#partly) {
        this.#given = null;
        setTimeout(() => this.lend(shown));
        return;
      }
      stage.lent = new Set(cy.nodes().map((node) => node.id()));
      stage.draw();
      shown();
    });
    cy.forceRender();
  }

  /**
   * New and changed nodes go in batches, each of which Cytoscape takes in and draws without holding up the page.
   * @param {Scene} scene
   */
  #give(scene) {
    const { nodes, theme } = scene;
    const shown =
      nodes.length > MOST_NODES ? nodes.toSorted((a, b) => b.priority - a.priority).slice(0, MOST_NODES) : nodes;
    /** @type {Map<string, ElementDefinition>} */
    const elements = new Map();
    let changes = 0;
    for (const node of shown) {
      const wanted = elementOf(node, theme);
      const held = this.#held.get(node.id);
      const isDue = !same(wanted, held) && ++changes <= MOST_CHANGES_AT_ONCE;
      const element = isDue ? wanted : held;
      if (element) elements.set(node.id, element);
    }
    this.#held = elements;
    this.#given = scene;
    this.#partly = changes > MOST_CHANGES_AT_ONCE;
    // Cytoscape moves a dragged node by changing the position that it was given, so it gets copies.
    const given = [...elements.values()].map((element) => structuredClone(element));
    given[0].data.stamp = ++this.#stamp;
    this.host.give(given);
  }

  /** Puts Cytoscape's camera where the stage's is, so that a gesture starts from there. */
  followCamera() {
    const { zoom, x, y } = this.stage.camera;
    this.#placing = true;
    this.#cy?.viewport({ zoom, pan: { x, y } });
    this.#placing = false;
  }

  /** @param {Core} cy */
  #listen(cy) {
    const { stage, on } = this;
    const nodeOf = (/** @type {EventObject} */ { target }) =>
      stage.lent && target !== cy ? stage.scene?.nodes.find(({ id }) => id === target.id()) : undefined;
    const markOf = (/** @type {EventObject} */ event) => {
      const [{ x, y }, { scene, lent, camera }] = [event.position, stage];
      const own = (/** @type {NodeMark} */ node) =>
        !lent?.has(node.id) && Math.hypot(node.x - x, node.y - y) <= node.radius;
      return (
        nodeOf(event) ?? scene?.nodes.find(own) ?? edgeAt(scene?.edges ?? [], { x, y }, POINTER_PIXELS / camera.zoom)
      );
    };
    cy.on("tap", (event) => on.tap(markOf(event), event.originalEvent.shiftKey));
    cy.on("mousemove", (event) =>
      on.hover(event.originalEvent.buttons ? undefined : markOf(event), event.renderedPosition),
    );

    stage.host.addEventListener("pointerdown", () => stage.lent || this.followCamera(), true);
    stage.host.addEventListener("wheel", (event) => this.#turnWheel(cy, event), { capture: true, passive: false });
    cy.on("viewport", () => {
      // dash-cytoscape fits new elements that lie out of view. Until they are shown, only a gesture moves the camera.
      if (!this.#placing && stage.lent) this.#steer(cy);
    });
    cy.on("dragpan pinchzoom", () => stage.lent || this.#steer(cy));

    /** @type {NodeMark[]} */
    let boxed = [];
    cy.on("box", "node", (event) => {
      const node = nodeOf(event);
      if (node && boxed.push(node) === 1) queueMicrotask(() => on.box(boxed.splice(0)));
    });

    let start = { x: 0, y: 0 };
    cy.on("grab", "node", ({ target }) => (start = { ...target.position() }));
    cy.on("drag", "node", (event) => {
      Object.assign(nodeOf(event) ?? {}, event.target.position());
      stage.redraw();
    });
    cy.on("dragfree", "node", (event) => {
      const node = nodeOf(event);
      if (node) on.drag(node, node.x - start.x, node.y - start.y);
    });
  }

  /** @type {(cy: Core, event: WheelEvent) => void} */
  #turnWheel(cy, event) {
    event.preventDefault();
    event.stopPropagation();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * WHEEL.pixelsPerLine;
    const factor = Math.exp(-pixels * (event.ctrlKey ? WHEEL.perPinchedPixel : WHEEL.perPixel));
    const step = Math.min(Math.max(factor, 1 / WHEEL.largestStep), WHEEL.largestStep);
    const { left, top } = this.stage.host.getBoundingClientRect();
    this.followCamera();
    cy.zoom({ level: cy.zoom() * step, renderedPosition: { x: event.clientX - left, y: event.clientY - top } });
    this.#steer(cy);
  }

  /** @param {Core} cy */
  #steer(cy) {
    this.stage.camera = { zoom: cy.zoom(), ...cy.pan() };
    this.stage.redraw();
    this.on.steer();
  }
}
