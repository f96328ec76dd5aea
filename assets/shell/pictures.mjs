// A tab's figures as one captioned SVG, and any SVG as a PNG.
import { COLOURS, MARKS } from "#schema";
import { globals } from "#assets/shell/dash.mjs";
/** @import { Theme } from "#assets/model/types.mjs" */

const SVG = "http://www.w3.org/2000/svg";
const [WIDTH, HEIGHT, LINE, LETTERS] = [960, 560, 18, 140];
const PNG = { scale: 3, longest: 16000 };

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => Element} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * Two figures to a row.
 * @type {(given: {caption: string, figures: any[]}, theme: Theme) => Promise<Blob>}
 */
export async function svgOf({ caption, figures }, theme) {
  const lines = caption.replace(/\p{Cc}/gu, " ").match(new RegExp(`.{1,${LETTERS}}(\\s|$)|.{${LETTERS}}`, "gu")) ?? [];
  const look = { x: 14, "font-family": MARKS.font, "font-size": 12, "font-weight": 600, fill: COLOURS.ink[theme] };
  const parts = lines.map((line, row) => shape("text", { ...look, y: LINE * (row + 1.4) }, line));
  const width = WIDTH / Math.min(figures.length, 2);
  let [top, bottom] = [0, LINE * (lines.length + 1)];
  for (const [at, figure] of figures.entries()) {
    const height = figure.layout.height ?? (figures.length > 2 ? 0.7 * HEIGHT : HEIGHT);
    const address = await globals.Plotly.toImage(figure, { format: "svg", width, height });
    const drawn = new DOMParser().parseFromString(await (await fetch(address)).text(), "image/svg+xml").documentElement;
    if (at % 2 === 0) top = bottom;
    parts.push(shape("g", { transform: `translate(${(at % 2) * width} ${top})` }, drawn));
    bottom = Math.max(bottom, top + height);
  }
  const size = { width: WIDTH, height: bottom };
  const picture = shape(
    "svg",
    { ...size, viewBox: `0 0 ${WIDTH} ${bottom}` },
    shape("rect", { ...size, fill: COLOURS.paper[theme] }),
    ...parts,
  );
  return new Blob([new XMLSerializer().serializeToString(picture)]);
}

/** @type {(svg: Blob) => Promise<Blob>} */
export async function pngOf(svg) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" })) });
  await image.decode();
  URL.revokeObjectURL(image.src);
  const scale = Math.min(PNG.scale, PNG.longest / image.height);
  const canvas = new OffscreenCanvas(scale * image.width, scale * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
