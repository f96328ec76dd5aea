// Sorting and searching the exported page's table.
import { all } from "#assets/shell/dom.mjs";

/** @type {(table: HTMLElement, search: HTMLInputElement) => void} */
export function bindPlainTable(table, search) {
  const rows = all("tbody tr", table);
  all("th", table).forEach((heading, column, headings) =>
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const cell = (/** @type {HTMLElement} */ row) => all("td", row)[column];
      const [filled, blank] = [true, false].map((has) => rows.filter((row) => Boolean(cell(row).textContent) === has));
      const keyed = filled.map((row) => ({
        row,
        number: Number(cell(row).dataset.number),
        text: cell(row).textContent ?? "",
      }));
      keyed.sort((a, b) => sign * (Number.isNaN(a.number) ? a.text.localeCompare(b.text) : a.number - b.number));
      all("tbody", table)[0].append(...keyed.map(({ row }) => row), ...blank);
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
    }),
  );
  search.addEventListener("input", () => {
    for (const row of rows) row.hidden = !row.textContent?.toLowerCase().includes(search.value.toLowerCase());
  });
}
