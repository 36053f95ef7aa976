// Every operator on the numbers at the edges.

const edges = [0, -0, 1, -1, 33, -2.5, 2147483647, -2147483648, 4294967297, 1e21, NaN, -Infinity];
for (let i = 0; i < edges.length; i++) {
  let a = edges[i];
  console.log(a, -a, +a, ~a, !a, Math.sqrt(a), Math.floor(a), Math.abs(a), a.toFixed(2), "" + a);
  for (let j = 0; j < edges.length; j++) {
    const b = edges[j];
    console.log(a + b, a - b, a * b, a / b, a % b, Math.min(a, b), Math.max(a, b),
      a & b, a | b, a ^ b, a << b, a >> b, a >>> b,
      (a < b ? "<" : "") + (a <= b ? "[" : "") + (a === b ? "=" : "") + (a !== b ? "!" : "") +
      (a >= b ? "]" : "") + (a > b ? ">" : ""));
  }
  console.log(a++, a, --a, a--, --a);
}
console.log(0.1 + 0.2, 1e-7, 0.000001, 5e-324, 1.7976931348623157e308, 1e400, 0xFF, .5, 5.);
console.log(123456789012345680000, 9007199254740993, 0.5.toFixed(0), 1.005.toFixed(2));
console.log(1 + 2 * 3 - 4 / 8, 1 | 2 ^ 3 & 4 << 1, 2 - 3 - 4, 1 < 2 === true, - -1);
