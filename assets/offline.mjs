// The entry point of an exported page, whose frames lie inside it.

import { byId, element, goButton } from "./dom.mjs";
import { Explorer } from "./explorer.mjs";
import { listen } from "./inputs.mjs";
import { offerSearch } from "./search.mjs";
import { nameOfKey } from "./state.mjs";

const packed = Uint8Array.from(atob(byId("content").textContent), (character) => character.charCodeAt(0));
const content = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const stored = new Map(content.frames.map(({ key, frame }) => [nameOfKey(key), frame]));
const page = new Explorer({ online: false, frame: (key) => stored.get(nameOfKey(key)) });
const viewOf = ({ epoch, layer, lam, split }) => ({ epoch, layer, lam, split });

for (const field of ["epoch", "layer"]) {
  const slider = byId(`${field}-slider`);
  const values = () => (field === "epoch" ? page.epochs : content.outline.layers);
  slider.addEventListener("input", () => page.go({ [field]: values()[slider.value] }));
  page.addEventListener("change", () =>
    Object.assign(slider, { max: values().length - 1, value: values().indexOf(page.key[field]) }),
  );
}
byId("findings").append(
  ...content.findings.map(({ key, text, true: from, predicted: to }) => {
    const pair = from !== null && to !== null;
    return goButton(
      { ...viewOf(key), edge: pair ? [from, to] : null, node: pair ? null : (from ?? to) },
      { class: "finding" },
      element("span", {}, text),
    );
  }),
);
listen(page);
offerSearch(page);
window.atlas = page;
page.outline = content.outline;
if (!location.search) page.state = { ...page.state, ...viewOf(content.start) };
page.render();
