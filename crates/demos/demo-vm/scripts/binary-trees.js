// Builds many short-lived trees beside one that lives long, as the Benchmarks Game's program does.

const DEPTH = 6;

function tree(depth) {
  if (depth === 0) return { left: null, right: null };
  return { left: tree(depth - 1), right: tree(depth - 1) };
}

function nodes(node) {
  return node.left === null ? 1 : 1 + nodes(node.left) + nodes(node.right);
}

console.log("stretch tree of depth", DEPTH + 1, "has", nodes(tree(DEPTH + 1)), "nodes");
const longLived = tree(DEPTH);
for (let depth = 4; depth <= DEPTH; depth += 2) {
  const count = 1 << (DEPTH - depth + 2);
  let total = 0;
  for (let i = 0; i < count; i++) total += nodes(tree(depth));
  console.log(count, "trees of depth", depth, "have", total, "nodes");
}
console.log("long-lived tree of depth", DEPTH, "has", nodes(longLived), "nodes");
