// The whole view as one flat object, which the URL holds. state.py declares its fields.
import { FIELDS } from "#schema";
/** @import { Change, Condition, Field, Key, Outline, Series, State } from "#assets/model/types.mjs" */

const NAMES = /** @type {Field[]} */ (Object.keys(FIELDS));

/** @param {(field: Field) => unknown} valueOf */
const stateOf = (valueOf) => /** @type {State} */ (Object.fromEntries(NAMES.map((name) => [name, valueOf(name)])));

export const DEFAULTS = stateOf((field) => FIELDS[field].default);

/** @type {(a: unknown, b: unknown) => boolean} */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @type {(state: State, field: Field) => boolean} */
const isSet = (state, field) => !same(state[field], DEFAULTS[field]);

/** @type {(state: State, fields: Field[]) => Change} */
export const pick = (state, fields) => Object.fromEntries(fields.map((field) => [field, state[field]]));

/**
 * A field's value from the texts that a URL or a control gives for it. One that the field cannot have is its default.
 * @param {Field} field
 * @param {string[]} texts
 */
export function parsed(field, texts) {
  const { type, list, length, choices, least, most } = FIELDS[field];
  const parts = (list && type !== "string" ? texts.join(",").split(",") : texts).filter(Boolean);
  const values = parts.map((text) => (type === "string" ? text : type === "boolean" ? text === "true" : Number(text)));
  const fits = (/** @type {string | number | boolean} */ value) =>
    typeof value === "number"
      ? (type === "integer" ? Number.isInteger : Number.isFinite)(value) &&
        value >= (least ?? value) &&
        value <= (most ?? value)
      : (choices?.includes(String(value)) ?? true);
  if (!values.length || !values.every(fits) || values.length !== (length ?? values.length)) return DEFAULTS[field];
  return list ? values : values[0];
}

/** @param {string} query */
export function fromQuery(query) {
  const given = new URLSearchParams(query);
  // Links of release 0.2 ask for the selected class's neighbourhood in this way.
  if (given.get("alone") === "true") given.set("around", given.get("node") ?? "");
  return stateOf((field) => parsed(field, given.getAll(field)));
}

/**
 * Whether an address leaves the whole view to the run.
 * @param {string} query
 */
export const namesNoView = (query) =>
  [...new URLSearchParams(query).keys()].every((name) => name === "run" || !(name in FIELDS));

/**
 * It always names the tab, since an address with no view in it may open on another than the default.
 * @param {State} state
 */
export function toQuery(state) {
  const query = new URLSearchParams();
  for (const field of NAMES.filter((name) => name === "tab" || isSet(state, name))) {
    const value = state[field];
    const parts = Array.isArray(value) && FIELDS[field].type === "string" ? value : [value];
    for (const part of parts) query.append(field, String(part));
  }
  return `?${query}`.replaceAll("%2C", ",");
}

/**
 * The state after a change, without the choices that the change makes meaningless and does not itself make.
 * @param {State} state
 * @param {Change} change
 */
export function changed(state, change) {
  const stranger = Object.keys(change).find((name) => !(name in FIELDS));
  if (stranger) throw new Error(`The view has no field ${stranger}.`);
  const next = { ...state, ...change };
  /** @type {Set<Field>} */
  const reset = new Set(next.run === state.run ? [] : NAMES.filter((name) => !FIELDS[name].lasting));
  const pending = NAMES.filter((name) => !same(next[name], state[name]));
  const valueOf = (/** @type {Field} */ name) => (reset.has(name) && !(name in change) ? DEFAULTS : next)[name];
  for (const field of pending) {
    const { resets, excludes } = FIELDS[field];
    const lost = same(valueOf(field), DEFAULTS[field]) ? [] : excludes;
    for (const other of [...resets, ...lost].filter((name) => !reset.has(name))) {
      reset.add(other);
      if (!same(valueOf(other), next[other])) pending.push(other);
    }
  }
  return stateOf(valueOf);
}

/** @type {(a: State, b: State) => boolean} */
export const differsLittle = (a, b) => NAMES.every((name) => FIELDS[name].minor || same(a[name], b[name]));

/** @type {(condition: Condition, state: State) => boolean} */
export const holds = (condition, state) =>
  NAMES.every((name) => {
    const allowed = condition[name];
    return allowed === "set" ? isSet(state, name) : (allowed?.some((value) => same(value, state[name])) ?? true);
  });

/** @type {(values: number[], wanted: number) => number} */
export const nearest = (values, wanted) =>
  values.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));

/**
 * The frame of the run that comes closest to the state, and the epochs that its series has.
 * @param {Outline} outline
 * @param {State} state
 * @returns {{key: Key, epochs: number[]}}
 */
export function resolve({ layers, first, series }, state) {
  const layer = layers.find((name) => name === state.layer) ?? first.layer;
  const fit = (/** @type {Series} */ { split, lam }) =>
    4 * +(split === state.split) + 2 * +(lam === state.lam) + +(split === first.split) + +(lam === first.lam) / 2;
  const { lam, split, epochs } = series.filter((each) => each.layer === layer).sort((a, b) => fit(b) - fit(a))[0];
  return { key: { epoch: nearest(epochs, state.epoch ?? epochs[epochs.length - 1]), layer, lam, split }, epochs };
}

/** @param {Key} key */
export const nameOfKey = ({ epoch, layer, lam, split }) => `${epoch}|${layer}|${lam ?? ""}|${split}`;
