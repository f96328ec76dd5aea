// Edges coloured by why their classes are confused.
import { COLOURS } from "#schema";
import { pairOf } from "#assets/model/pruning.mjs";
import { percent } from "#assets/model/words.mjs";
/** @import { Causes, Edge, EdgeMark, Scene, Theme } from "#assets/model/types.mjs" */

const OPACITY = { explained: 0.95, read: 0.6, unexamined: 0.13 };
const LEAST_WIDTH = 2;
const READINGS = ["not_fitted", "not_generalised", "unknown"];

/**
 * The causes are those of one frame. Any other shows them on the same pairs of classes.
 * @param {Causes} causes
 * @param {Theme} theme
 */
export function paintOf({ edges, shares, frame }, theme) {
  const known = new Map(edges.map(([from, to, cause]) => [pairOf(from, to), cause]));
  const titles = new Map(shares.map(({ cause, title }) => [cause, title]));
  const colourOf = (/** @type {string} */ cause) =>
    /** @type {Record<string, string>} */ (COLOURS.causes[theme])[cause];
  const rows = shares.map(({ cause, title, share }) => ({ name: title, colour: colourOf(cause), share }));
  return {
    /** @type {Scene["causes"]} */
    legend: { frame, rows: rows.map((row) => ({ ...row, share: percent(row.share, 1) })) },
    explains: (/** @type {Edge} */ { from, to }) => !READINGS.includes(known.get(pairOf(from, to)) ?? "unknown"),
    /** @type {(mark: EdgeMark) => EdgeMark} */
    paint(mark) {
      const [from, to] = [mark.source.index, mark.target.index];
      const cause = from === null || to === null ? undefined : known.get(pairOf(from, to));
      if (cause === undefined) return { ...mark, colour: COLOURS.grey, opacity: OPACITY.unexamined };
      const look = { colour: colourOf(cause), cause: titles.get(cause) ?? cause };
      if (READINGS.includes(cause)) return { ...mark, ...look, opacity: OPACITY.read };
      return { ...mark, ...look, opacity: OPACITY.explained, width: Math.max(mark.width, LEAST_WIDTH) };
    },
  };
}
