// Sorting and filtering the tables of a comparison's report.

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const head = /** @type {HTMLTableCellElement} */ (button.parentElement);
    const table = /** @type {HTMLTableElement} */ (head.closest("table"));
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].sort((one, other) => {
      const [a, b] = [one, other].map((row) => row.cells[head.cellIndex]);
      if (!a.dataset.sort) return sign * String(a.textContent).localeCompare(String(b.textContent));
      return sign * (Number(a.dataset.sort) - Number(b.dataset.sort));
    });
    table.tBodies[0].append(...rows);
  });
}

for (const input of document.querySelectorAll("input")) {
  input.addEventListener("input", () => {
    const table = /** @type {HTMLTableElement} */ (document.getElementById(String(input.dataset.filters)));
    for (const row of table.tBodies[0].rows) {
      row.hidden = !String(row.cells[0].textContent).toLowerCase().includes(input.value.toLowerCase());
    }
  });
}
