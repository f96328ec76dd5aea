// Placing as many labels as fit without touching each other or a node. Zooming in makes room for more.

export const FONT_SIZE = 10.5;
export const FAMILY = "Inter, Helvetica, Arial, sans-serif";
const LONGEST = 24;
const CELL = 48;
const SMALLEST_LABELLED_SPACING = 0.3;
const widths = new Map();
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export const fontOf = (strong) => `${strong ? 600 : 400} ${FONT_SIZE}px ${FAMILY}`;

function widthOf(text, strong) {
  const key = `${strong}${text}`;
  if (!widths.has(key)) {
    ruler.font = fontOf(strong);
    widths.set(key, ruler.measureText(text).width);
  }
  return widths.get(key);
}

class Occupied {
  cells = new Map();

  #keys([left, top, right, bottom]) {
    const keys = [];
    for (let x = Math.floor(left / CELL); x <= right / CELL; x++) {
      for (let y = Math.floor(top / CELL); y <= bottom / CELL; y++) keys.push(x * 4096 + y);
    }
    return keys;
  }

  add(box) {
    for (const key of this.#keys(box)) {
      if (!this.cells.has(key)) this.cells.set(key, []);
      this.cells.get(key).push(box);
    }
  }

  isFree(box) {
    const apart = (other) => other[0] >= box[2] || other[2] <= box[0] || other[1] >= box[3] || other[3] <= box[1];
    return this.#keys(box).every((key) => this.cells.get(key)?.every(apart) ?? true);
  }
}

/** Labels in screen coordinates. From afar, communities are named in the place of their classes. */
export function placeLabels(scene, { zoom, x, y }, width, height) {
  const taken = new Occupied();
  const placed = [];
  const place = (label, spots, look) => {
    const text = label.length > LONGEST ? `${label.slice(0, LONGEST - 1)}…` : label;
    const half = widthOf(text, look.strong) / 2 + 1.5;
    for (const [cx, cy] of spots(half)) {
      const box = [cx - half, cy - FONT_SIZE / 2 - 0.5, cx + half, cy + FONT_SIZE / 2 + 0.5];
      if (box[0] < 0 || box[2] > width || box[1] < 0 || box[3] > height || !taken.isFree(box)) continue;
      taken.add(box);
      placed.push({ text, x: cx, y: cy, box, ...look });
      return;
    }
  };
  const afar = zoom < SMALLEST_LABELLED_SPACING;
  const visible = scene.nodes
    .map((node) => ({ node, px: node.x * zoom + x, py: node.y * zoom + y, r: node.radius * zoom }))
    .filter(({ node, px, py }) => px > 0 && px < width && py > 0 && py < height && (!afar || node.priority >= 1e3))
    .sort((a, b) => b.node.priority - a.node.priority);
  for (const { px, py, r } of visible) taken.add([px - 0.85 * r, py - 0.85 * r, px + 0.85 * r, py + 0.85 * r]);
  for (const { node, px, py, r } of visible) {
    const [down, text] = [r + FONT_SIZE / 2 + 1, (node.joined ? "+ " : node.left ? "− " : "") + node.label];
    const spots = (half) => [
      [px, py + down],
      [px, py - down],
      [px + r + half, py],
      [px - r - half, py],
      [px + half / 2, py + down],
      [px - half / 2, py + down],
      [px + half / 2, py - down],
      [px - half / 2, py - down],
    ];
    place(text, spots, {
      strong: Boolean(node.selected || node.members || node.joined),
      opacity: Math.min(1, node.opacity + 0.1),
    });
  }
  for (const { name, nodes } of afar ? scene.communities.filter((each) => each.nodes.length > 2) : []) {
    const mean = (axis) => nodes.reduce((sum, node) => sum + node[axis], 0) / nodes.length;
    place(name, () => [0, 16, -16].map((shift) => [mean("x") * zoom + x, mean("y") * zoom + y + shift]), {
      strong: true,
      opacity: 1,
      backed: true,
    });
  }
  return placed;
}
