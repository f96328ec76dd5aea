// A scene's nodes and edges, as the exports of what is on the screen take them: exporters/graph_files.py.
/** @import { Frame, NodeMark, Scene } from "#assets/model/types.mjs" */

/**
 * The classes that a node stands for.
 * @type {(node: NodeMark, frame: Frame) => number[]}
 */
export function classesOf(node, frame) {
  if (node.members) return frame.community.flatMap((id, index) => (id === node.community ? [index] : []));
  return node.index === null ? [] : [node.index];
}

/**
 * The node of the hidden classes is no part of the graph, and is left out with its edges.
 * @type {(scene: Scene, frame: Frame) => object}
 */
export function drawnGraphOf(scene, frame) {
  const nodes = scene.nodes.filter((node) => node.members || node.index !== null);
  const positions = new Map(nodes.map((node, position) => [node, position]));
  return {
    nodes: nodes.map((node) => {
      const { label, colour, x, y } = node;
      return { classes: classesOf(node, frame), collapsed: node.members > 0, label, colour, x, y };
    }),
    edges: scene.edges
      .filter(({ target }) => positions.has(target))
      .map(({ source, target }) => [positions.get(source), positions.get(target)]),
  };
}
