// Talking to the server. URLs are relative, so that they work under a path prefix.
import { nameOfKey } from "#assets/model/state.mjs";
/** @import { Change, Frame, Key, Outline, State } from "#assets/model/types.mjs" */

const MOST_KEPT_EDGES = 1_500_000;

/** The server could not be reached, as against having refused. */
export class Unreachable extends Error {}

/**
 * Posts the `body` if there is one. The server answers a mistake of the user's with its message under "error".
 * @type {(route: string, parameters?: object, body?: object) => Promise<{response: Response, answer: any}>}
 */
async function request(route, parameters = {}, body) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined);
  const address = new URL(`../../api/${route}?${new URLSearchParams(given)}`, import.meta.url);
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(address, options).catch(() => {
    throw new Unreachable("The server does not answer. The page goes on by itself once it does.");
  });
  const type = response.headers.get("Content-Type") ?? "";
  const answer = type.startsWith("application/json") ? await response.json() : null;
  if (answer?.error) throw new Error(answer.error);
  if (response.ok) return { response, answer };
  const ours = response.status === 403 && type.startsWith("text/plain");
  const failure = response.status > 501 ? "A proxy cannot reach the server" : "The server failed";
  throw new Unreachable(ours ? await response.text() : `${failure} (HTTP ${response.status}).`);
}

/** @type {(route: string, parameters?: object, body?: object) => Promise<any>} */
export const ask = async (route, parameters, body) => (await request(route, parameters, body)).answer;

/**
 * A file that the server makes, however long that takes.
 * @param {object} wanted
 */
export async function fetchExport(wanted) {
  let { response, answer } = await request("export", {}, wanted);
  while (answer?.ticket) ({ response, answer } = await request(`export/${answer.ticket}`));
  return response;
}

/** Frames from the server. Those that the user may scrub to next are fetched ahead. */
export class Frames {
  /** @type {Map<string, {size: number, answer: Promise<any>}>} */
  #kept = new Map();
  /** @type {Map<string, string>} */
  #digests = new Map();
  #revision = "";
  #ahead = 0;

  /**
   * A default frame is fetched again only if the outline says that it, or the names of its communities, changed.
   * @param {Outline} outline
   */
  know({ series, naming, revision }) {
    this.#revision = revision;
    this.#digests = new Map(
      series.flatMap((each) =>
        each.epochs.map((epoch, at) => [nameOfKey({ ...each, epoch }), naming + each.digests[at]]),
      ),
    );
  }

  /** @type {(key: Key, state: State) => Promise<Frame>} */
  frame(key, { run, method, resolution, slice }) {
    const version =
      method === "louvain" && resolution === 1 && slice === null ? this.#digests.get(nameOfKey(key)) : this.#revision;
    return this.#ask("frame", { run, ...key, method, resolution, slice }, version);
  }

  /** @type {(state: State) => Promise<number[]>} */
  async followed({ run, epoch, layer, lam, split, method, resolution, community }) {
    return (await ask("followed", { run, epoch, layer, lam, split, method, resolution, community })).classes;
  }

  /** @type {(inputs: Change) => Promise<Partial<Frame>>} */
  overlay(inputs) {
    return this.#ask("overlay", { state: JSON.stringify(inputs) }, this.#revision);
  }

  /** @type {(keys: Key[], state: State) => Promise<void>} */
  async fetchAhead(keys, state) {
    const turn = ++this.#ahead;
    let size = 0;
    for (const key of keys) {
      if (turn !== this.#ahead || size > MOST_KEPT_EDGES * 0.8) return;
      const frame = await this.frame(key, state).catch(() => null);
      if (!frame) return;
      size += sizeOf(frame);
    }
  }

  /** @type {(route: string, parameters: object, version?: string) => Promise<any>} */
  #ask(route, parameters, version) {
    const name = JSON.stringify([route, parameters, version]);
    const entry = this.#kept.get(name) ?? {
      size: 0,
      answer: ask(route, parameters).then(
        (answer) => {
          entry.size = sizeOf(answer);
          let size = [...this.#kept.values()].reduce((sum, each) => sum + each.size, 0);
          for (const [oldest, each] of [...this.#kept].slice(0, -2)) {
            if (size > MOST_KEPT_EDGES && this.#kept.delete(oldest)) size -= each.size;
          }
          return answer;
        },
        (error) => {
          this.#kept.delete(name);
          throw error;
        },
      ),
    };
    this.#kept.delete(name);
    this.#kept.set(name, entry);
    return entry.answer;
  }
}

/** @param {Partial<Frame>} answer */
const sizeOf = ({ from = [], support = [] }) => from.length + support.length + 100;
