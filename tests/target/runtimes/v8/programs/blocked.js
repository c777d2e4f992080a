// Usage: node --allow-natives-syntax --sparkplug blocked.js interpreted|baseline|maglev|turbofan|deoptimized
// Prints V8's own stack trace, a frame to a line, and then reads from its input at the same place. The functions run
// in that tier.
// The types of Node are not installed.
// @ts-nocheck
"use strict";

const fs = require("fs");
const tier = process.argv[2];
const byte = Buffer.alloc(1);
const inferred = { path: {} };
let isWarm = false;

function intrinsic(name, argument) {
  new Function("argument", `%${name}(argument)`)(argument);
}

function block() {
  if (!isWarm) return 0;
  if (tier === "deoptimized") intrinsic("DeoptimizeFunction", outer);
  Error.prepareStackTrace = (_, sites) => sites;
  for (const site of new Error().stack.slice(1, 5)) {
    fs.writeSync(1, `${site.getFunctionName()} ${site.getLineNumber()}\n`);
  }
  fs.writeSync(2, "ready\n");
  return fs.readSync(0, byte);
}

inferred.path.leaf = function (n) {
  const wide = n + 100000;
  return wide +
    block();
};

function größe_𝒳(n) {
  const one = inferred.path.leaf(n);
  return one + 1;
}

class Shape {
  area(n) {
    if (n < 0) return 0;

    return größe_𝒳(n) * 2;
  }
}
const shape = new Shape();

function outer(n) {
  let sum = 0;
  for (let i = 0; i < 1; ++i) {
    sum += shape.area(n);
  }
  return sum;
}

const all = [outer, shape.area, größe_𝒳, inferred.path.leaf];
intrinsic("NeverOptimizeFunction", block);
for (const one of all) intrinsic("PrepareFunctionForOptimization", one);
for (let i = 0; i < 3; ++i) outer(i);
if (tier === "baseline") for (const one of all) intrinsic("CompileBaseline", one);
if (tier === "maglev") intrinsic("OptimizeMaglevOnNextCall", outer);
if (tier === "turbofan" || tier === "deoptimized") intrinsic("OptimizeFunctionOnNextCall", outer);
outer(1);
isWarm = true;
outer(1);
