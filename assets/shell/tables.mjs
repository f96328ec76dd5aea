// The cells, the search box and the memory of the tables that tables.py declares.
import { percent, whole } from "#assets/model/words.mjs";
import { globals } from "#assets/shell/dash.mjs";
import { all, element } from "#assets/shell/dom.mjs";

const COURSE = { width: 64, height: 18 };

/** @type {Record<string, (value: any) => unknown>} */
const KINDS = {
  text: String,
  count: whole,
  share: (share) => percent(share, 1),
  points: (change) => `${change > 0 ? "+" : change < 0 ? "−" : ""}${Math.abs(100 * change).toFixed(1)}`,
  q: (q) => (q < 0.001 ? "< 0.001" : q.toPrecision(2)),
  course: (/** @type {(number | null)[]} */ shares) => {
    const { width, height } = COURSE;
    const points = shares.flatMap((share, at) =>
      share === null ? [] : `${(width * at) / (shares.length - 1)},${1 + (height - 2) * (1 - share)}`,
    );
    const { createElement } = globals.React;
    return createElement(
      "svg",
      { ...COURSE, className: "course" },
      createElement("polyline", { points: points.join(" ") }),
    );
  },
};

/** @param {{value: unknown, kind: string, data: Record<string, any>, colDef: any, api: any, context: string}} cell */
function Cell({ value, kind, data, colDef: { field }, api, context }) {
  // dash-ag-grid adds its listeners after the first rows are drawn, so a cell is the first to know of a new table.
  if (!adopted.has(api)) setTimeout(() => adopt(api, context));
  adopted.add(api);
  if (value === null || value === undefined) return globals.React.createElement("span", { className: "cell" });
  const [{ createElement }, shown, go, note] = [
    globals.React,
    KINDS[kind](value),
    data[`${field}_go`],
    data[`${field}_note`],
  ];
  const title = kind === "text" ? String(value) : undefined;
  return createElement(
    "span",
    { className: `cell of-${kind}`, title },
    go ? createElement("button", { className: "link", "data-go": go, tabIndex: -1 }, shown) : shown,
    note && createElement("small", null, note),
  );
}

/** @type {Map<string, {order?: object[], text: string}>} A table is built afresh for each frame. */
const kept = new Map();

const adopted = new WeakSet();

/** @type {Map<string, any>} The newest grid of each name. */
const grids = new Map();

/** For each table on the page, the indices of the rows that pass its search, in their order. */
export function rowsOnScreen() {
  /** @type {Record<string, number[]>} */
  const rows = {};
  for (const [name, api] of grids) {
    if (api.isDestroyed()) continue;
    /** @type {number[]} */
    const indices = [];
    api.forEachNodeAfterFilterAndSort((/** @type {any} */ { data }) => indices.push(data.row_index));
    if (indices.every(Number.isInteger)) rows[name] = indices;
  }
  return rows;
}

/** @type {(api: any, name: string) => void} */
function adopt(api, name) {
  if (api.isDestroyed()) return;
  const own = kept.get(name) ?? { text: "" };
  kept.set(name, own);
  grids.set(name, api);
  api.addEventListener("sortChanged", () => {
    own.order = api
      .getColumnState()
      .map((/** @type {any} */ { colId, sort, sortIndex }) => ({ colId, sort, sortIndex }));
  });
  const search = () => api.setGridOption("quickFilterText", own.text);
  const box = element("input", {
    type: "search",
    value: own.text,
    placeholder: "Search",
    "aria-label": "Search the table",
  });
  box.addEventListener("input", () => {
    own.text = /** @type {HTMLInputElement} */ (box).value;
    search();
  });
  all(`[data-table="${name}"]`)[0]?.replaceChildren(box);
  if (own.order) api.applyColumnState({ state: own.order });
  search();
}

export function bindTables() {
  Object.assign((globals.dashAgGridComponentFunctions ??= {}), { Cell });
  // The grid moves the focus from cell to cell, and Enter follows a cell's link.
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target instanceof Element && target.matches(".ag-cell")) all("button", target)[0]?.click();
  });
}
