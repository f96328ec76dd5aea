// Panning and zooming with the pointer. A point is drawn at its position × zoom + (x, y).

const PADDING = [34, 22];
const DRAG_PIXELS = 4;

export function fitted([left, top, right, bottom], width, height) {
  const zoom = Math.max(
    1e-3,
    Math.min((width - 2 * PADDING[0]) / (right - left), (height - 2 * PADDING[1]) / (bottom - top), 1.5),
  );
  return { zoom, x: (width - zoom * (left + right)) / 2, y: (height - zoom * (top + bottom)) / 2 };
}

export function zoomed({ zoom, x, y }, factor, [px, py]) {
  const step = Math.min(Math.max(zoom * factor, 0.005), 8) / zoom;
  return { zoom: zoom * step, x: px - (px - x) * step, y: py - (py - y) * step };
}

/** Reports to `on.move(camera)`, and to `on.click` and `on.hover` with the point on the element. */
export function steer(element, current, on) {
  let press = null;
  const point = (event) => [event.offsetX, event.offsetY];
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      on.move(zoomed(current(), Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0018)), point(event)));
    },
    { passive: false },
  );
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    press = { at: point(event), camera: current(), dragged: false };
  });
  element.addEventListener("pointermove", (event) => {
    if (!press) return on.hover(point(event));
    const [dx, dy] = point(event).map((value, axis) => value - press.at[axis]);
    press.dragged ||= Math.hypot(dx, dy) > DRAG_PIXELS;
    return press.dragged && on.move({ ...press.camera, x: press.camera.x + dx, y: press.camera.y + dy });
  });
  element.addEventListener("pointerup", (event) => {
    if (press && !press.dragged) on.click(point(event), event.shiftKey);
    press = null;
  });
  element.addEventListener("pointercancel", () => (press = null));
  element.addEventListener("pointerleave", () => on.hover(null));
}
