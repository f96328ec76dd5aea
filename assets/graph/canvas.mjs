// Drawing on a canvas: hulls, edges and labels, and the nodes while Cytoscape does not have them.
import { COLOURS, MARKS } from "#schema";
import { arrowOf, hullOf, reachOf } from "#assets/graph/geometry.mjs";
/** @import { Camera, EdgeMark, NodeMark, Point, Scene, Theme } from "#assets/model/types.mjs" */
/** @import { Label } from "#assets/graph/labels.mjs" */
/** @typedef {CanvasRenderingContext2D} Pen */

const DETAILED = { moving: 400, ofMany: 50, resting: 3000 };

/** @type {Map<string, number>} */
const widths = new Map();
const ruler = /** @type {Pen} */ (document.createElement("canvas").getContext("2d"));
const fontOf = (/** @type {boolean} */ strong) => `${strong ? 600 : 400} ${MARKS.font_size}px ${MARKS.font}`;

/** @type {(text: string, strong: boolean) => number} */
export function widthOf(text, strong) {
  let width = widths.get(`${strong}${text}`);
  if (width === undefined) {
    ruler.font = fontOf(strong);
    widths.set(`${strong}${text}`, (width = ruler.measureText(text).width));
  }
  return width;
}

/** @type {(pen: Pen, corners: Point[]) => void} */
function polygon(pen, corners) {
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.closePath();
}

/** @type {(pen: Pen, scene: Scene, nodes: NodeMark[], camera: Camera, moving: boolean) => void} */
export function drawGraph(pen, { hulls, edges, theme }, nodes, { zoom, x, y }, moving) {
  const scale = devicePixelRatio;
  pen.setTransform(scale * zoom, 0, 0, scale * zoom, scale * x, scale * y);
  pen.globalAlpha = MARKS.hull_opacity;
  for (const hull of hulls) {
    pen.fillStyle = hull.colour;
    polygon(pen, hullOf(hull.nodes));
    pen.fill();
  }
  const detailed = moving && edges.length > DETAILED.moving ? DETAILED.ofMany : DETAILED.resting;
  for (let at = edges.length - 1; at >= 0; at--) {
    if (at >= detailed) drawHairline(pen, edges[at], zoom * scale);
    else drawArrow(pen, edges[at]);
  }
  for (const node of nodes) drawNode(pen, node, theme);
}

/** @type {(pen: Pen, labels: Label[], theme: Theme, moving: boolean) => void} */
export function drawLabels(pen, labels, theme, moving) {
  const [paper, ink] = [COLOURS.paper[theme], COLOURS.ink[theme]];
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { fillStyle: paper, globalAlpha: 0.88 });
  for (const { box } of labels.filter(({ backed }) => backed)) {
    pen.beginPath();
    pen.roundRect(box.minX - 1, box.minY - 1, box.maxX - box.minX + 2, box.maxY - box.minY + 1, 4);
    pen.fill();
  }
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round", lineWidth: 3 });
  Object.assign(pen, { strokeStyle: paper, fillStyle: ink });
  for (const strong of [false, true]) {
    pen.font = fontOf(strong);
    for (const { text, x, y, opacity } of labels.filter((each) => each.strong === strong)) {
      pen.globalAlpha = 0.85 * opacity;
      if (!moving || strong) pen.strokeText(text, x, y);
      pen.globalAlpha = opacity;
      pen.fillText(text, x, y);
    }
  }
}

/**
 * A line of one device pixel is several times cheaper to draw than any other.
 * @type {(pen: Pen, edge: EdgeMark, pixels: number) => void}
 */
function drawHairline(pen, { source, target, colour, opacity, width }, pixels) {
  pen.globalAlpha = opacity * Math.min(1, width * pixels);
  pen.strokeStyle = colour;
  pen.lineWidth = 0.99 / pixels;
  pen.beginPath();
  pen.moveTo(source.x, source.y);
  pen.lineTo(target.x, target.y);
  pen.stroke();
}

/** @type {(pen: Pen, edge: EdgeMark) => void} */
function drawArrow(pen, edge) {
  const { start, control, base, head } = arrowOf(edge);
  pen.globalAlpha = edge.opacity;
  pen.strokeStyle = pen.fillStyle = edge.colour;
  pen.lineWidth = edge.width;
  pen.beginPath();
  pen.moveTo(...start);
  if (edge.mutual) pen.quadraticCurveTo(...control, ...base);
  else pen.lineTo(...base);
  pen.stroke();
  polygon(pen, head);
  pen.fill();
}

/** @type {(pen: Pen, node: NodeMark, theme: Theme) => void} */
function drawNode(pen, { x, y, radius, shape, colour, opacity, hollow, ringed }, theme) {
  const outline = (/** @type {number} */ size) => {
    const reach = reachOf(shape, size);
    pen.beginPath();
    if (shape === "ellipse") pen.arc(x, y, reach, 0, 2 * Math.PI);
    else if (shape === "rectangle") pen.rect(x - reach, y - reach, 2 * reach, 2 * reach);
    else
      for (const turn of [0, 1, 2, 3, 0]) pen.lineTo(x + reach * [0, 1, 0, -1][turn], y + reach * [-1, 0, 1, 0][turn]);
  };
  Object.assign(pen, { globalAlpha: opacity, fillStyle: colour });
  outline(radius);
  pen.fill();
  if (hollow) {
    Object.assign(pen, { globalAlpha: 1, fillStyle: COLOURS.paper[theme] });
    outline(radius * (1 - MARKS.rim));
    pen.fill();
  }
  if (ringed) {
    Object.assign(pen, { strokeStyle: COLOURS.ink[theme], lineWidth: MARKS.ring });
    outline(radius + MARKS.ring);
    pen.stroke();
  }
}
