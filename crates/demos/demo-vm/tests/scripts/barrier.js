// Old objects that point to young ones, through each kind of store. Under stress, every allocation
// makes all earlier objects old.

const holder = { value: null };
const list = [null, null];
let global = null;

// More stores than the store buffer holds, with no allocation among them.
function fill(young) {
  for (let i = 0; i < 1100; i++) holder.value = young;
}
fill({ n: 1.5 });
list[0] = holder.value.n + 1;
global = holder.value.n + 2;
holder.added = holder.value.n + 3;
for (let i = 0; i < 3; i++) holder.value.n += 1;
list[1] = "n" + holder.value.n;
console.log([holder][0].value.n, list[0], global, holder.added, list[1]);
