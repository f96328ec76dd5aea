// What the buttons with a data-do attribute do: downloads, and requests for work.

import { byId, element } from "./dom.mjs";
import { asPng, asSvg } from "./pictures.mjs";
import { address, ask, request } from "./server.mjs";

const TOAST_MS = 7000;
const MOST_UPLOAD_BYTES = 10_000_000;
let fading = null;

export function toast(text) {
  clearTimeout(fading);
  Object.assign(byId("toast"), { textContent: text ?? "", hidden: !text });
  fading = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function chosenImage() {
  const input = element("input", { type: "file", accept: "image/*" });
  input.click();
  return new Promise((resolve, reject) => {
    input.onchange = () => {
      if (input.files[0].size > MOST_UPLOAD_BYTES)
        return reject(new Error("The image is larger than 10 MB. Upload a smaller one."));
      const reader = new FileReader();
      reader.onload = () => resolve(reader.result.split(",")[1]);
      return reader.readAsDataURL(input.files[0]);
    };
  });
}

/** `poll` asks the server for its news at once. */
export function commandsOf(explorer, poll) {
  const stem = () => `${explorer.state.run}-epoch${explorer.key.epoch}-${explorer.key.layer}`;
  const formOf = (control) =>
    Object.fromEntries(
      [...(control.closest(".form")?.querySelectorAll("[name]") ?? [])].map(({ name, value }) => [name, value]),
    );
  const work = async ({ job: kind, ...given }, control) => {
    const answer = await ask(`jobs/${kind}`, { run: explorer.state.run }, { ...formOf(control), ...given });
    if (answer.experiment) explorer.go({ experiment: answer.experiment });
    toast(answer.message);
    poll();
  };
  const commands = {
    work,
    upload: async (given, control) => work({ ...given, image: await chosenImage() }, control),
    picture: async ({ format }) =>
      save(await (format === "svg" ? asSvg : asPng)(explorer.stage), `${stem()}.${format}`),
    download: async (given, control) => {
      const { run, method, resolution } = explorer.state;
      const wanted = { ...formOf(control), ...given };
      toast("Preparing the file. Tables of statistics can take some minutes the first time.");
      const response = await request(address("export", { run, method, resolution, ...explorer.key, ...wanted }));
      if (response.headers.get("Content-Type") === "application/json") throw new Error((await response.json()).error);
      save(await response.blob(), `${wanted.table ? `${run}-${wanted.table}` : stem()}.${wanted.format}`);
      toast(null);
    },
  };
  const reporting = (command) => (given, control) => command(given, control).catch((error) => toast(error.message));
  return Object.fromEntries(Object.entries(commands).map(([name, command]) => [name, reporting(command)]));
}
