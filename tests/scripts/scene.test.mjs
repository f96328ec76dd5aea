import assert from "node:assert/strict";
import test from "node:test";
import { placeLabels } from "#assets/graph/labels.mjs";
import { clickedInMatrix } from "#assets/model/matrix.mjs";
import { buildScene, hiddenShareOf, movedBy } from "#assets/model/scene.mjs";
import { matchesOf } from "#assets/model/search.mjs";
import { scaleOf } from "#assets/model/slider.mjs";
import { DEFAULTS } from "#assets/model/state.mjs";
import { accountOf, unusedBy } from "#assets/model/words.mjs";

const OUTLINE = { labels: ["a", "b", "c", "d"], names: {}, groupings: { kind: ["x", "y", "y", "y"] } };
const named = (id) => ({ id, colour: id, name: `community ${id}` });

/** Ten samples a class, and 20 errors. */
const frameOf = (community = [0, 0, 1, 1]) => ({
  ...{ from: [0, 0, 1, 2, 3, 3], to: [1, 2, 0, 3, 2, 0], count: [6, 2, 1, 5, 4, 2], significant: [0] },
  ...{ support: [10, 10, 10, 10], community, x: [0, 1, 5, 6], y: [0, 1, 0, 1], metrics: {}, statistics: null },
  communities: [...new Set(community)].map(named),
});
const sceneOf = (given, shown = { frame: frameOf() }) => buildScene(OUTLINE, shown, { ...DEFAULTS, ...given });
const edgesOf = (given) => sceneOf(given).edges.map(({ source, target, count }) => source.label + target.label + count);

test("each way of pruning", () => {
  assert.deepEqual(edgesOf({ top: 1 }), ["ab6", "cd5", "dc4", "ba1"]);
  assert.deepEqual(edgesOf({ prune: "weight", weight: 0.4 }), ["ab6", "cd5", "dc4"]);
  assert.deepEqual(edgesOf({ prune: "significant" }), ["ab6"]);
  assert.deepEqual(edgesOf({ prune: "significant", edge: [1, 0] }), ["ab6", "ba1"]);
});

test("edges of one rate are hidden together, and the label gives the share that is really hidden", () => {
  assert.equal(hiddenShareOf(sceneOf({ prune: "share", share: 1 / 3 })), 1 - 5 / 6);
  assert.deepEqual(edgesOf({ prune: "share", share: 1 / 3 }), ["ab6", "cd5", "dc4", "ac2", "da2"]);
});

test("collapsed nodes conserve the errors, and leave the frame as it was", () => {
  const frame = frameOf();
  const { nodes, edges, counts } = sceneOf({ collapsed: true }, { frame });
  assert.deepEqual([nodes.map(({ inner }) => inner), edges.map(({ count }) => count)].flat(), [7, 9, 2, 2]);
  assert.equal(counts.errors, 20);
  assert.deepEqual(frame, frameOf());
});

test("a collapsed node has its commonest group's colour, and says how common that is", () => {
  const { nodes, groups } = sceneOf({ collapsed: true, colour: "kind" });
  assert.deepEqual([nodes[0].label, nodes[1].colour], ["1/2 · community 0", groups.get("y").colour]);
});

const following = (followed, frame, previous) => {
  const state = { ...DEFAULTS, community: 1, followed };
  const scene = sceneOf(state, { frame, previous });
  return [scene.nodes.map(({ label }) => label).join(" "), accountOf(scene, { frame }, state)];
};

test("a followed community shows who joined and who left", () => {
  const [nodes, account] = following([1, 2], frameOf([0, 1, 1, 0]), frameOf([0, 1, 1, 1]));
  assert.equal(nodes, "b c d hidden classes");
  assert.match(account, /^left: d · /);
  assert.match(
    following([1, 2], frameOf([1, 1, 1, 0]), frameOf([0, 1, 1, 0]))[1],
    /all 2 followed classes · joined: a/,
  );
});

test("it is the classes that are followed, whatever has become of their community's id", () => {
  assert.equal(following([2, 3], frameOf([1, 1, 7, 7]))[0], "c d hidden classes");
  const [nodes, account] = following([1, 2, 3], frameOf([1, 1, 7, 7]));
  assert.equal(nodes, "b c d hidden classes");
  assert.match(account, /^This community of 2 holds 2 of the 3 followed classes/);
});

test("followed classes that form no community stay in view, and the page says where they are", () => {
  const [nodes, account] = following([2, 3], frameOf([1, 1, 0, 5]));
  assert.equal(nodes, "c d hidden classes");
  assert.match(account, /form no community in this frame. They are in community 0 \(1\), community 5 \(1\)/);
});

test("classes that are being picked are ringed, and hide no other", () => {
  const { nodes } = sceneOf({ picking: [0, 2] });
  assert.deepEqual(
    nodes.map(({ ringed }) => ringed),
    [true, false, true, false],
  );
});

test("a tab says which of the choices in force it does not use", () => {
  const view = { ...DEFAULTS, slice: "site: north", around: 3, prune: "significant" };
  assert.equal(unusedBy(view), "");
  assert.equal(unusedBy({ ...view, tab: "matrix" }), "This tab is not pruned or collapsed as the graph is.");
  assert.match(unusedBy({ ...view, tab: "slices" }), /is of all samples, not only the slice, shows all classes/);
  assert.match(unusedBy({ ...view, tab: "review" }), /does not depend on the epoch or the layer, is of all samples/);
  assert.equal(unusedBy({ ...DEFAULTS, tab: "matrix" }), "");
});

test("a click on the matrix opens the cell under it, and zooms in where the cells have no names", () => {
  const shown = { rows: [7, 3, 5], columns: [5, 9, 1], opens: true, zoom: null };
  assert.deepEqual(clickedInMatrix(shown, 0.34, 0.66), { edge: [3, 9] });
  assert.deepEqual(clickedInMatrix(shown, 0, 1), { node: 5 });
  assert.deepEqual(clickedInMatrix({ ...shown, opens: false, zoom: 36 }, 0.9, 0), { matrix_zoom: [7, 1, 36] });
});

test("errors to hidden classes are totalled", () => {
  assert.deepEqual(edgesOf({ only: [0, 1] }), ["ab6", "ba1", "ahidden classes2"]);
});

test("a selection is ringed, except where a ring means that a class got worse", () => {
  const rings = (frame) => sceneOf({ node: 0 }, { frame }).nodes.flatMap(({ label, ringed }) => (ringed ? label : []));
  assert.deepEqual([rings(frameOf()), rings({ ...frameOf(), ringed: [2] })], [["a"], ["c"]]);
});

test("drags add up", () => {
  const moved = movedBy(movedBy([], "1", 5, 5), "1", -2, 10);
  assert.deepEqual([sceneOf({ moved }).nodes[1].x, sceneOf({ moved }).nodes[1].y], [43, 55]);
});

test("where labels compete, the selection and its neighbours win", () => {
  const frame = { ...frameOf(), x: [0, 0, 0, 0], y: [0, 0, 0, 0] };
  const scene = sceneOf({ edge: [1, 0] }, { frame });
  const labels = placeLabels(scene, { zoom: 1, x: 50, y: 30 }, { width: 100, height: 60 }, () => 90);
  assert.deepEqual(labels.map(({ text }) => text).sort(), ["a", "b"]);
});

test("a search finds any of a class's names, the closest first", () => {
  const outline = {
    labels: ["Egyptian_cat", "tabby", "cougar", "café"],
    names: { 1: "tabby, tabby cat", 2: "cougar, puma" },
  };
  const found = (text) => matchesOf(outline, text).map(({ index }) => index);
  assert.deepEqual(["puma", "Tabby Cat", "ca", "CAFE", "", "dog"].map(found), [[2], [1], [3, 0, 1], [3], [], []]);
});

test("a slider's stops are evenly spaced whatever they stand for", () => {
  assert.deepEqual(scaleOf([5, 10, 15], 9), { min: 5, max: 15, step: 5, marks: { 5: "5", 10: "10", 15: "15" } });
  assert.deepEqual(scaleOf([1, 2, 100, 1000], 2), { min: 0, max: 3, step: 1, marks: { 0: "1", 2: "100" } });
});

test("colouring by cause keeps an explained edge, and gives its share", () => {
  const shares = [{ cause: "slice", title: "A slice", share: 0.1 }];
  const causes = { frame: "output", edges: [[3, 0, "slice"]], shares };
  const scene = buildScene({ ...OUTLINE, causes }, { frame: frameOf() }, { ...DEFAULTS, top: 1, colour: "(cause)" });
  const named = scene.edges.filter(({ cause }) => cause).map(({ source, target }) => source.label + target.label);
  assert.deepEqual(named, ["da"]);
  assert.deepEqual(
    scene.causes.rows.map(({ name, share }) => `${name} ${share}`),
    ["A slice 10.0%"],
  );
});
