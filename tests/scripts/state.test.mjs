import assert from "node:assert/strict";
import test from "node:test";
import { DEFAULTS, changed, differsLittle, fromQuery, holds, resolve, toQuery } from "#assets/model/state.mjs";

test("a state survives the address bar", () => {
  const given = { run: "a/b, c&d", lam: 0, edge: [3, 0], seeds: ["x,1", "y"], collapsed: false, camera: [0.5, -3, 4] };
  const state = { ...DEFAULTS, ...given };
  assert.deepEqual(fromQuery(toQuery(state)), state);
  assert.equal(toQuery(DEFAULTS), "?tab=graph");
});

test("a link of release 0.2 to a neighbourhood keeps its meaning", () => {
  assert.deepEqual(fromQuery("?node=47&alone=true"), { ...DEFAULTS, node: 47, around: 47 });
});

test("a value that a field cannot have is its default", () => {
  assert.deepEqual(fromQuery("?epoch=1.5&tab=nothing&edge=1&resolution=99&prune=x&only=1,b"), DEFAULTS);
});

test("a change drops what it makes meaningless, unless it sets that too", () => {
  const state = { ...DEFAULTS, run: "a", community: 4, followed: [1, 2], node: 2, top: 5, camera: [1, 0, 0] };
  assert.deepEqual(changed(state, { resolution: 2 }), { ...state, resolution: 2 });
  assert.deepEqual(changed(state, { community: 7 }), { ...state, community: 7, followed: [], camera: null });
  assert.deepEqual(changed(state, { community: 7, followed: [3] }).followed, [3]);
  assert.deepEqual(changed(state, { around: 2 }), { ...state, around: 2, community: null, followed: [], camera: null });
  assert.deepEqual(changed(state, { edge: [1, 2] }), { ...state, edge: [1, 2], node: null });
  assert.deepEqual(changed(state, { run: "b" }), { ...DEFAULTS, run: "b", top: 5 });
  assert.throws(() => changed(state, { epoc: 3 }), /no field epoc/);
});

test("conditions, and changes too small for the history", () => {
  assert.ok(holds({ node: "set", prune: ["top", "share"] }, { ...DEFAULTS, node: 0 }));
  assert.ok(!holds({ node: "set" }, DEFAULTS));
  assert.ok(differsLittle(DEFAULTS, { ...DEFAULTS, camera: [2, 0, 0] }));
  assert.ok(!differsLittle(DEFAULTS, { ...DEFAULTS, epoch: 2 }));
});

test("the nearest frame stands in for one that the run lacks", () => {
  const series = [
    { layer: "a", lam: 0, split: "val", epochs: [1, 10] },
    { layer: "a", lam: 1, split: "val", epochs: [1] },
    { layer: "output", lam: null, split: "val", epochs: [1, 10] },
  ];
  const outline = { layers: ["a", "output"], first: { layer: "a", lam: 0, split: "val" }, series };
  const key = (given) => Object.values(resolve(outline, { ...DEFAULTS, ...given }).key);
  assert.deepEqual(key({}), [10, "a", 0, "val"]);
  assert.deepEqual(key({ epoch: 4, layer: "gone", split: "train" }), [1, "a", 0, "val"]);
  assert.deepEqual(key({ lam: 1 }), [1, "a", 1, "val"]);
  assert.deepEqual(key({ lam: 1, layer: "output" }), [10, "output", null, "val"]);
});
