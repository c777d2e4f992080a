// Work for node: compiled JavaScript, built-ins that call back into it, regular expressions, JSON and the collector.
"use strict";

/** @type {(n: number) => number} */
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

/** @param {number} seed */
function shuffleRecords(seed) {
  const records = Array.from({ length: 20000 }, (_, id) => ({ id, label: `item ${(id * seed) % 10007}` }));
  records.sort((one, other) => (one.label < other.label ? -1 : 1));
  return JSON.parse(JSON.stringify(records).replace(/item (\d+)/g, "$1")).length;
}

let total = 0;
for (let round = 0; round < 40; round++) total += fibonacci(30) + shuffleRecords(7919 + round);
console.log(total);
