// What a click on the matrix does.
/** @import { Change } from "#assets/model/types.mjs" */

/**
 * The change of view for a click at those shares of the matrix's width and height.
 * @param {{rows: number[], columns: number[], opens: boolean, zoom: number | null}} shown From figures/matrix.py.
 * @param {number} across
 * @param {number} down
 * @returns {Change}
 */
export function clickedInMatrix({ rows, columns, opens, zoom }, across, down) {
  /** @type {(classes: number[], share: number) => number} */
  const classAt = (classes, share) =>
    classes[Math.max(0, Math.min(Math.floor(share * classes.length), classes.length - 1))];
  const row = classAt(rows, down);
  const column = classAt(columns, across);
  const selection = row === column ? { node: row } : { edge: [row, column] };
  return { ...(opens && selection), ...(zoom !== null && { matrix_zoom: [row, column, zoom] }) };
}
