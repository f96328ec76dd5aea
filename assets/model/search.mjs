// Finding classes by any of their names.
/** @import { Outline } from "#assets/model/types.mjs" */

/** @param {string} text */
const plain = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();

/**
 * Every class with that text in its name: whole names first, then those that start so, then words that do.
 * @param {Pick<Outline, "labels" | "names">} outline
 * @param {string} text
 */
export function matchesOf({ labels, names }, text) {
  const wanted = plain(text);
  const closeness = (/** @type {string} */ name) =>
    [name === wanted, name.startsWith(wanted), name.includes(` ${wanted}`), name.includes(wanted), true].indexOf(true);
  return labels
    .map((label, index) => {
      const name = names[index] ?? label;
      return { index, name, rank: Math.min(...[label, name, ...name.split(", ")].map(plain).map(closeness)) };
    })
    .filter(({ rank }) => wanted && rank < 4)
    .sort((a, b) => a.rank - b.rank || a.name.length - b.name.length);
}
