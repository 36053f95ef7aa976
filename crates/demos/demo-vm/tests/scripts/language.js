#!/usr/bin/env node
"use strict";

// Calls with too few and too many arguments, functions as values, and hoisting.
function three(a, b, c) { return a + "," + b + "," + c; }
function nothing() {}
console.log(three("a"), three("a", 2, 3.5), three("a", 2, 3, 4, 5), nothing(1), twice(inc, 1));
function twice(f, x) { return f(f(x)); }
function inc(x) { x += 0.5; return x; }
console.log({ f: inc }.f(1), [inc][0](2), inc === inc, inc === twice);

// Truth, equality and strings.
const values = [undefined, null, true, false, 0, 0.5, "", "0", [], {}, inc];
for (let i = 0; i < values.length; i++) {
  let row = values[i] ? "y" : "n";
  for (let j = 0; j < values.length; j++) row += values[i] === values[j] ? 1 : 0;
  console.log(row, values[i] !== values[i]);
}
console.log(0 || "b", "a" || 1, 0 && 1, 1 && null, [] === [], "a" + "b" === "ab", "a" !== "a" + "");
console.log("a" < "b", "b" <= "a", "～" > "😀", "é😀".length, 'it\'s\t"', 1 + 2 + "x" + null);
console.log();

// Scopes, and the order of evaluation.
let x = 1, y;
{ let x = 2; { const x = 3; y = x; } console.log(x); }
console.log(x + (x = 5) + x, y);
const cell = { n: 1, list: [1, 2] };
let at = 0;
cell.list[at++] += at++;
console.log(cell.n++, ++cell.n, cell.n <<= 2, cell.list[0]--, cell.list[-0], at, cell.absent);

// Leaving try blocks in every way must unlink their handlers.
function leave(how) {
  for (let i = 0; i < 2; i++) {
    const outer = [i];
    try {
      const middle = 0.5;
      try {
        const inner = "i";
        if (how === "break") break;
        if (how === "continue") continue;
        if (how === "return") return inner + middle;
        for (const key in cell) { try { break; } catch { return "wrong"; } }
        deep(3, how);
      } catch (e) { throw e + middle; }
    } catch (e) { return e + outer[0]; }
  }
  return "end";
}
function deep(n, what) { return n ? [deep(n - 1, what, "extra")] : thrower(what); }
function thrower(what, missing) { throw what + missing; }
for (const how in { break: 0, continue: 0, return: 0, throw: 0 }) {
  try { throw leave(how); } catch (e) { console.log(how, e); }
}

// Arrays through each change of kind.
const list = [1, 2];
list[2] = 2.5;
for (let i = 0; i < 9; i++) list.push(i / 2);
console.log(list[0], list[2], list.pop(), list.pop(), list.push("s"), list[2], list[10], [].pop());
const small = [7];
small.push({ v: 1.5 });
console.log(small[0], small[1].v);

// One place meets several maps, and an object grows while it is enumerated.
function getB(o) { return o.b; }
console.log(getB({ a: 1, b: 2 }), getB({ b: 3 }), getB({ a: 4 }), getB({ a: 5, b: 6 }));
const grown = { "first one": 0, length: 9 };
for (let i = 0; i < 12; i++) grown["k" + i] = i + 0.5;
let names = "";
for (const name in grown) { names += name + grown[name]; grown[name + "!"] = 1; }
for (const name in {}) names = "wrong";
console.log(names, grown.length)

// Semicolons are inserted where JavaScript does.
function early() {
  return
  1
}
x
++y
console.log(early(), x, y)
