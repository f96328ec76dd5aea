// The view as it stands, as an SVG or a PNG on white paper or in the dark theme's colours.

import { arrowOf, cornersOf, hullOf } from "./geometry.mjs";
import { FAMILY, FONT_SIZE } from "./labels.mjs";
import { HULL_MARGIN, HULL_OPACITY, hulled, paint } from "./painter.mjs";

const PNG_SCALE = 3;

export function asPng({ scene, labels, camera, look, width, height }) {
  const canvas = new OffscreenCanvas(width * PNG_SCALE, height * PNG_SCALE);
  const pen = canvas.getContext("2d");
  pen.fillStyle = look.paper;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  paint(pen, scene, labels, camera, look, { scale: PNG_SCALE });
  return canvas.convertToBlob();
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    made.setAttribute(name, typeof value === "number" ? +value.toFixed(3) : value);
  for (const child of children.flat()) made.append(child);
  return made;
}

const points = (...corners) => corners.map((corner) => corner.map((value) => value.toFixed(1))).join(" ");
const printable = (text) => text.replace(/\p{Cc}/gu, " ");

function edgeShape(edge) {
  const { start, control, base, head } = arrowOf(edge);
  const line = shape("path", {
    d: `M${points(start)}Q${points(control, base)}`,
    fill: "none",
    stroke: edge.colour,
    "stroke-width": edge.width,
  });
  return shape("g", { opacity: edge.opacity }, line, shape("polygon", { points: points(...head), fill: edge.colour }));
}

function nodeShape(node, look, zoom) {
  const disc = (radius, attributes) => {
    const corners = cornersOf({ ...node, radius });
    return corners
      ? shape("polygon", { points: points(...corners), ...attributes })
      : shape("circle", { cx: node.x, cy: node.y, r: radius, ...attributes });
  };
  const outline = { stroke: node.selected || node.joined ? look.ink : look.paper, "stroke-width": 1.2 / zoom };
  const parts = [disc(node.radius, { fill: node.colour, "fill-opacity": node.opacity, ...outline })];
  if (node.hollow) parts.push(disc(node.radius * 0.6, { fill: look.paper }));
  return shape("g", {}, shape("title", {}, printable(node.label)), parts);
}

export function asSvg({ scene, labels, camera, look, width, height }) {
  const hull = ({ nodes, colour }) =>
    shape("polygon", {
      points: points(...hullOf(nodes, HULL_MARGIN)),
      fill: scene.groups ? look.ink : colour,
      opacity: HULL_OPACITY,
    });
  const label = ({ text, x, y, strong, opacity }) =>
    shape("text", { x, y: y + FONT_SIZE * 0.35, opacity, "font-weight": strong ? 600 : 400 }, printable(text));
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height },
    shape("rect", { width, height, fill: look.paper }),
    shape(
      "g",
      { transform: `translate(${camera.x} ${camera.y}) scale(${camera.zoom})` },
      shape("g", { id: "communities" }, hulled(scene).map(hull)),
      shape("g", { id: "edges" }, scene.edges.toReversed().map(edgeShape)),
      shape(
        "g",
        { id: "nodes" },
        scene.nodes.map((node) => nodeShape(node, look, camera.zoom)),
      ),
    ),
    shape(
      "g",
      { id: "labels", "font-family": FAMILY, "font-size": FONT_SIZE, "text-anchor": "middle", fill: look.ink },
      labels.map(label),
    ),
  );
  return new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
}
