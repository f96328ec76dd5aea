// Talking to the server. URLs are relative, so that they work under a path prefix.

import { nameOfKey } from "./state.mjs";

const MOST_KEPT_EDGES = 1_500_000;

export function address(route, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => value !== null && value !== undefined);
  return new URL(`../api/${route}?${new URLSearchParams(given)}`, import.meta.url);
}

export async function request(url, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Start it again with `confusion-atlas serve`.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** The server answers a mistake of the user's with its message under "error". */
export async function ask(route, parameters, body) {
  const answer = await (await request(address(route, parameters), body)).json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** Frames from the server. Those that the user may scrub to next are fetched ahead. */
export class Frames {
  online = true;
  #kept = new Map();
  #digests = new Map();
  #ahead = 0;

  /** A frame is fetched again only if the outline says that it, or the names of its communities, changed. */
  know(outline) {
    this.#digests = new Map(
      outline.series.flatMap((series) =>
        series.epochs.map((epoch, at) => [nameOfKey({ ...series, epoch }), outline.naming + series.digests[at]]),
      ),
    );
  }

  frame(key, { run, method, resolution }) {
    const name = JSON.stringify([run, nameOfKey(key), this.#digests.get(nameOfKey(key)), method, resolution]);
    const entry = this.#kept.get(name) ?? { size: 0 };
    this.#kept.delete(name);
    this.#kept.set(name, entry);
    entry.frame ??= ask("frame", { run, ...key, method, resolution }).then(
      (frame) => {
        entry.size = frame.from.length + frame.support.length;
        while (this.#size() > MOST_KEPT_EDGES && this.#kept.size > 2) this.#kept.delete(this.#kept.keys().next().value);
        return frame;
      },
      (error) => {
        this.#kept.delete(name);
        throw error;
      },
    );
    return entry.frame;
  }

  #size() {
    return [...this.#kept.values()].reduce((sum, { size }) => sum + size, 0);
  }

  async fetchAhead(keys, state) {
    const turn = ++this.#ahead;
    let size = 0;
    for (const key of keys) {
      if (turn !== this.#ahead || size > MOST_KEPT_EDGES * 0.8) return;
      const frame = await this.frame(key, state).catch(() => null);
      size += frame ? frame.from.length + frame.support.length : 0;
    }
  }
}
