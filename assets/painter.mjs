// Drawing a scene on a canvas.

import { arrowOf, cornersOf, hullOf } from "./geometry.mjs";
import { fontOf } from "./labels.mjs";

export const HULL_MARGIN = 21;
export const HULL_OPACITY = 0.085;
const DETAILED_WHILE_MOVING = { few: 400, ofMany: 50 };

function polygon(pen, corners) {
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.closePath();
}

/** `look` holds the colours `paper` and `ink`. The first `lent` edges are left to Cytoscape. */
export function paint(pen, scene, labels, camera, look, { scale, lent = 0, moving = false }) {
  pen.setTransform(scale * camera.zoom, 0, 0, scale * camera.zoom, scale * camera.x, scale * camera.y);
  pen.globalAlpha = HULL_OPACITY;
  for (const { nodes, colour } of hulled(scene)) {
    pen.fillStyle = scene.groups ? look.ink : colour;
    polygon(pen, hullOf(nodes, HULL_MARGIN));
    pen.fill();
  }
  const detailed = moving && scene.edges.length > DETAILED_WHILE_MOVING.few ? DETAILED_WHILE_MOVING.ofMany : Infinity;
  for (let at = scene.edges.length - 1; at >= lent; at--) {
    if (at >= detailed) paintHairline(pen, scene.edges[at], camera.zoom * scale);
    else paintArrow(pen, scene.edges[at]);
  }
  for (const node of scene.nodes) paintNode(pen, node, look, camera.zoom);

  pen.setTransform(scale, 0, 0, scale, 0, 0);
  Object.assign(pen, { fillStyle: look.paper, globalAlpha: 0.88 });
  for (const { box } of labels.filter(({ backed }) => backed)) {
    pen.beginPath();
    pen.roundRect(box[0] - 3, box[1] - 2, box[2] - box[0] + 6, box[3] - box[1] + 3, 5);
    pen.fill();
  }
  Object.assign(pen, {
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
    lineWidth: 3,
    strokeStyle: look.paper,
    fillStyle: look.ink,
  });
  for (const strong of [false, true]) {
    pen.font = fontOf(strong);
    for (const label of labels.filter((each) => each.strong === strong)) {
      pen.globalAlpha = 0.85 * label.opacity;
      if (!moving || strong) pen.strokeText(label.text, label.x, label.y);
      pen.globalAlpha = label.opacity;
      pen.fillText(label.text, label.x, label.y);
    }
  }
}

export const hulled = (scene) =>
  scene.focus.partial && !scene.focus.follows ? [] : scene.communities.filter(({ nodes }) => nodes.length > 1);

/** A line of one device pixel is several times cheaper to draw than any other. */
function paintHairline(pen, { source, target, colour, opacity, width }, pixels) {
  pen.globalAlpha = opacity * Math.min(1, width * pixels);
  pen.strokeStyle = colour;
  pen.lineWidth = 0.99 / pixels;
  pen.beginPath();
  pen.moveTo(source.x, source.y);
  pen.lineTo(target.x, target.y);
  pen.stroke();
}

function paintArrow(pen, edge) {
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

function paintNode(pen, node, look, zoom) {
  const outline = (radius) => {
    const corners = cornersOf({ ...node, radius });
    if (corners) return polygon(pen, corners);
    pen.beginPath();
    return pen.arc(node.x, node.y, radius, 0, 2 * Math.PI);
  };
  const fill = (radius, colour, opacity) => {
    pen.globalAlpha = opacity;
    pen.fillStyle = colour;
    outline(radius);
    pen.fill();
  };
  if (node.selected || node.joined) fill(node.radius + 3.2 / zoom, look.ink, 1);
  if (zoom > 0.3 || node.selected) fill(node.radius + 1.2 / zoom, look.paper, 1);
  fill(node.radius, node.colour, node.opacity);
  if (node.hollow) fill(node.radius * 0.6, look.paper, 1);
}
