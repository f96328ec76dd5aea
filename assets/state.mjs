// The whole view as one flat object, which the URL holds. null leaves a choice to the run.

export const DEFAULTS = {
  run: null,
  epoch: null, // null follows the newest
  layer: null,
  lam: null,
  split: null,
  prune: "top",
  top: 2,
  share: 0.85,
  weight: 0.05,
  colour: null, // a grouping, or null for communities
  method: "louvain",
  resolution: 1,
  community: null,
  only: [],
  node: null,
  edge: null,
  alone: false,
  collapsed: null,
  open: [],
  camera: null,
  theme: null,
  tab: "graph",
  metric: "modularity",
  grouping: null,
  across: "epochs",
  vs_run: null,
  vs_epoch: null,
  vs_layer: null,
  vs_lam: null,
  seeds: [],
  vs_seeds: [],
  taxonomy: null,
  source: null,
  clustering: "cosine average",
  change: "hue 60",
  experiment: null,
};

const NUMBERS = ["epoch", "lam", "top", "share", "weight", "resolution", "community", "node", "vs_epoch", "vs_lam"];
const FLAGS = ["alone", "collapsed"];
const LISTS = { only: Number, open: Number, edge: Number, camera: Number, seeds: String, vs_seeds: String };

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** A field's value from the texts that a URL or a form control gives for it. */
export function parsed(field, texts) {
  if (field in LISTS) {
    const values = LISTS[field] === Number ? texts.join(",").split(",").filter(Boolean).map(Number) : texts;
    return values.length && !values.some(Number.isNaN) ? values : DEFAULTS[field];
  }
  if (!texts[0]) return DEFAULTS[field];
  if (NUMBERS.includes(field)) return Number.isFinite(Number(texts[0])) ? Number(texts[0]) : DEFAULTS[field];
  return FLAGS.includes(field) ? texts[0] === "true" : texts[0];
}

export function fromQuery(query) {
  const given = new URLSearchParams(query);
  return Object.fromEntries(Object.keys(DEFAULTS).map((field) => [field, parsed(field, given.getAll(field))]));
}

export function toQuery(state) {
  const query = new URLSearchParams();
  for (const [field, value] of Object.entries(state)) {
    if (same(value, DEFAULTS[field])) continue;
    for (const part of LISTS[field] === String ? value : [value]) query.append(field, part);
  }
  return `?${query}`.replaceAll("%2C", ",");
}

/** The state after a change, without the choices that the change makes meaningless. */
export function changed(state, change) {
  if ("run" in change && change.run !== state.run) {
    const { prune, top, share, weight, theme, tab } = state;
    return { ...DEFAULTS, prune, top, share, weight, theme, tab, ...change };
  }
  const next = { ...state, ...change };
  const differs = (...fields) => fields.some((field) => !same(next[field], state[field]));
  if (differs("method", "resolution")) Object.assign(next, { community: change.community ?? null, open: [] });
  if (differs("community") && next.community !== null) Object.assign(next, { only: [], alone: false });
  if (differs("only") && next.only.length) Object.assign(next, { community: null, alone: false });
  if (differs("edge")) next.experiment = null;
  if (differs("vs_run")) Object.assign(next, { vs_epoch: null, vs_layer: null, vs_lam: null });
  if (next.node === null) next.alone = false;
  if (differs("community", "only", "alone")) next.camera = null;
  return next;
}

/** The frame of the run that comes closest to the state, and the epochs that its series has. */
export function resolve(outline, state) {
  const layer = outline.layers.includes(state.layer) ? state.layer : outline.first.layer;
  const fit = (series) =>
    4 * (series.split === state.split) +
    2 * (series.lam === state.lam) +
    (series.split === outline.first.split) +
    (series.lam === outline.first.lam) / 2;
  const series = outline.series.filter((each) => each.layer === layer).sort((a, b) => fit(b) - fit(a))[0];
  const wanted = state.epoch ?? series.epochs.at(-1);
  const epoch = series.epochs.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));
  return { key: { epoch, layer, lam: series.lam, split: series.split }, epochs: series.epochs };
}

export const nameOfKey = ({ epoch, layer, lam, split }) => `${epoch}|${layer}|${lam ?? ""}|${split}`;
