// Clicks on the matrix. Plotly would give the nearest cell that holds errors, and not the one under the pointer.
import { clickedInMatrix } from "#assets/model/matrix.mjs";
import { all, byId } from "#assets/shell/dom.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */

const DRAG_PIXELS = 5;

/** @param {Explorer} explorer */
export function bindMatrix(explorer) {
  /** @type {PointerEvent | null} */
  let pressed = null;
  document.addEventListener("pointerdown", (event) => {
    const onCells = event.target instanceof Element && event.target.matches("#matrix .nsewdrag");
    pressed = onCells && event.button === 0 ? event : null;
  });
  document.addEventListener("pointerup", ({ clientX, clientY }) => {
    const [cells] = all("#matrix .nsewdrag");
    if (!pressed || !cells || Math.hypot(clientX - pressed.clientX, clientY - pressed.clientY) > DRAG_PIXELS) return;
    const { left, top, width, height } = cells.getBoundingClientRect();
    const { layout } = /** @type {any} */ (byId("matrix").querySelector(".js-plotly-plot"));
    explorer.go(clickedInMatrix(layout.meta, (clientX - left) / width, (clientY - top) / height));
  });
}
