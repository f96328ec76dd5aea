// A slider's scale. Its stops are evenly spaced whatever they stand for, so that a drag skips none.

/**
 * Where the `stops` are evenly spaced numbers, they are the slider's own values.
 * @param {(number | string)[]} stops
 * @param {number} room How many marks fit.
 * @param {(stop: any) => string} label
 */
export function scaleOf(stops, room, label = String) {
  const [first, second] = stops;
  const gap = typeof first === "number" && typeof second === "number" ? second - first : 0;
  const even = gap > 0 && stops.every((stop, at) => stop === Number(first) + at * gap);
  const [min, step] = even ? [Number(first), gap] : [0, 1];
  const every = Math.ceil(stops.length / Math.max(room, 1));
  const marks = Object.fromEntries(stops.flatMap((stop, at) => (at % every ? [] : [[min + at * step, label(stop)]])));
  return { min, max: min + Math.max(stops.length - 1, 1) * step, step, marks };
}
