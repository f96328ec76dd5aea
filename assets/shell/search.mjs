// The sidebar's search for a class. With Shift, a match joins the classes that are viewed alone.
import { matchesOf } from "#assets/model/search.mjs";
import { whole } from "#assets/model/words.mjs";
import { globals, setProps } from "#assets/shell/dash.mjs";
import { byId } from "#assets/shell/dom.mjs";
import { reveal } from "#assets/shell/pointer.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */

const MOST_MATCHES = 40;
const ID = { field: "search", place: "sidebar" };

/**
 * Returns the function that takes the value of the chosen match.
 * @param {Explorer} explorer
 */
export function bindSearch(explorer) {
  const host = byId("search");
  const input = () => /** @type {HTMLInputElement} */ (host.querySelector("input"));
  const matches = () => (explorer.outline ? matchesOf(explorer.outline, input().value) : []);
  let shift = false;
  const choose = (/** @type {unknown} */ value) => {
    if (!value) return;
    if (shift) explorer.go({ only: [...new Set([...explorer.state.only, Number(value)])] });
    else reveal(explorer, Number(value));
    input().blur();
    setProps(ID, { value: null, searchValue: "", data: [] });
  };

  globals.dashMantineFunctions = { unfiltered: (/** @type {{options: unknown}} */ { options }) => options };
  setProps(ID, { filter: { function: "unfiltered" } });
  host.addEventListener("input", () => {
    const found = matches();
    const data = found.slice(0, MOST_MATCHES).map(({ index, name }) => ({ value: String(index), label: name }));
    const rest = found.length - data.length;
    const note = rest
      ? `and ${whole(rest)} more: keep typing`
      : found.length
        ? "Shift adds it to the view"
        : "No class has that name";
    // After React has taken the keystroke: rendering the input before that would put its old text back.
    setTimeout(() =>
      setProps(ID, { data: input().value ? [...data, { value: "", label: note, disabled: true }] : [] }),
    );
  });
  document.addEventListener("pointerdown", (event) => (shift = event.shiftKey), true);
  host.addEventListener("keydown", (event) => {
    shift = event.shiftKey;
    if (event.key === "Enter" && !input().getAttribute("aria-activedescendant")) choose(matches()[0]?.index.toString());
  });
  return choose;
}
