// What the buttons with a data-do attribute do on a served page: exports, and requests for work.
import { drawingOf } from "#assets/graph/drawing.mjs";
import { drawnGraphOf } from "#assets/model/drawn.mjs";
import { setProps } from "#assets/shell/dash.mjs";
import { all, byId, element } from "#assets/shell/dom.mjs";
import { pngOf, svgOf } from "#assets/shell/pictures.mjs";
import { ask, fetchExport } from "#assets/shell/server.mjs";
import { rowsOnScreen } from "#assets/shell/tables.mjs";
/** @import { Explorer } from "#assets/shell/explorer.mjs" */
/** @import { Commands } from "#assets/shell/inputs.mjs" */

const TOAST_MS = 7000;
const MOST_UPLOAD_BYTES = 10_000_000;
let fading = 0;

/**
 * A `lasting` message stays until the next.
 * @type {(text?: string, lasting?: boolean) => void}
 */
export function toast(text, lasting = false) {
  clearTimeout(fading);
  Object.assign(byId("toast"), { textContent: text ?? "", hidden: !text, className: lasting ? "working" : "" });
  if (!lasting) fading = window.setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

/** @type {(blob: Blob, name: string) => void} */
function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @returns {Promise<string>} */
function chosenImage() {
  const input = /** @type {HTMLInputElement} */ (element("input", { type: "file", accept: "image/*" }));
  input.click();
  return new Promise((resolve, reject) => {
    input.onchange = () => {
      const [file, reader] = [input.files?.[0], new FileReader()];
      reader.onload = () => resolve(String(reader.result).split(",")[1]);
      if (file && file.size <= MOST_UPLOAD_BYTES) reader.readAsDataURL(file);
      else reject(new Error("The image is larger than 10 MB. Upload a smaller one."));
    };
  });
}

/** @param {HTMLElement} control */
function formOf(control) {
  const fields = /** @type {HTMLInputElement[]} */ (all("input[name]", control.closest(".form") ?? control));
  return Object.fromEntries(fields.map(({ name, value }) => [name, value]));
}

/**
 * @param {Explorer} explorer
 * @param {() => void} poll Asks the server for its news at once.
 * @param {() => Promise<void>} beforeExport Waits until the server has every decision that is on the screen.
 * @returns {Commands}
 */
export function commandsOf(explorer, poll, beforeExport) {
  /** @type {(given: any, control: HTMLElement) => Promise<void>} */
  const work = async ({ job: kind, ...given }, control) => {
    const answer = await ask(`jobs/${kind}`, { run: explorer.state.run }, { ...formOf(control), ...given });
    explorer.go(answer.change ?? {});
    toast(answer.message);
    poll();
  };
  /** @type {typeof work} */
  const exported = async ({ what, format, extras, sample }, control) => {
    await beforeExport();
    const { shown, stage, view } = explorer;
    if (!shown) throw new Error("There is nothing to export until a run is open.");
    const slow = what === "table" || what === "page" ? " Statistics can take some minutes the first time." : "";
    toast(`Preparing the file…${slow}`, true);
    const staged = what === "picture" && byId("centre").hasAttribute("data-staged");
    const drawing = staged ? drawingOf(stage, shown.scene, shown.frame, byId("counts").textContent ?? "") : null;
    const ofScene = view.tab === "graph" && (what === "rows" || what === "drawn");
    const state = { ...(staged || ofScene ? shown.view : view), camera: explorer.state.camera };
    const fetched = (/** @type {object} */ given) => fetchExport({ ...formOf(control), what, format, state, ...given });
    const asSvg = async (/** @type {Response} */ figures) => svgOf(await figures.json(), view.theme ?? "light");
    const pictured =
      what === "page" &&
      !byId("centre").hasAttribute("data-staged") &&
      view.tab !== "taxonomy" &&
      all("#sheet .main-svg").length;
    const picture = pictured ? await (await asSvg(await fetched({ what: "picture" }))).text() : null;
    const drawn = ofScene ? drawnGraphOf(shown.scene, shown.frame) : null;
    const response = await fetched({ drawing, drawn, extras, picture, sample, rows_on_screen: rowsOnScreen() });
    let file = await (what === "picture" && !staged ? asSvg(response) : response.blob());
    if (what === "picture" && format === "png") file = await pngOf(file);
    save(file, `${decodeURIComponent(response.headers.get("X-Stem") ?? "")}.${format}`);
    toast();
  };
  /** @type {(command: typeof work) => typeof work} */
  const reporting = (command) => (given, control) => command(given, control).catch((error) => toast(error.message));
  return {
    work: reporting(work),
    upload: reporting(async (given, control) => work({ ...given, image: await chosenImage() }, control)),
    export: reporting(exported),
    apply: ({ field }, control) =>
      explorer.go({ [field]: control.closest(".form")?.querySelector("textarea")?.value ?? null }),
    search: () => all("#search input")[0].focus(),
    enlarge: (_, control) => (control.ariaPressed = String(byId("app").toggleAttribute("data-enlarged"))),
    escape: () => {
      const isOpen = (/** @type {string} */ name) =>
        byId(`${name}-button`).parentElement?.nextElementSibling?.checkVisibility();
      const open = ["jobs", "export"].filter(isOpen);
      for (const name of open) setProps(`${name}-menu`, { opened: false });
      return open.length > 0;
    },
  };
}
