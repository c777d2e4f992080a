// Usage: node --expose-gc paths.js MILLISECONDS [wait] [forget]
// Keeps V8 compiling, deoptimizing and collecting for that much CPU time. It first prints each path of calls that it
// takes, from V8's own stack trace. The names of all its functions start with "js_". With "wait" it reads a
// byte before that work, and another after it. With "forget" fresh functions are garbage as soon as they have run.
// The types of Node are not installed.
// @ts-nocheck
"use strict";

const paths = new Set();
let isTracing = true;
let sink = 0;

function trace() {
  const names = new Error().stack.map((site) => site.getFunctionName() ?? "");
  paths.add(names.filter((name) => name.startsWith("js_")).reverse().join(";"));
}

function times(count) { return isTracing ? 2 : count; }

function js_spin(count) {
  if (isTracing) trace();
  let x = count;
  for (let i = 0; i < count; ++i) x = (x * 31 + i) & 0xffffff;
  return x;
}

function js_inner(n) { return js_spin(n) + 1; }
function js_middle(n) { return js_inner(n) + 1; }
function js_inlining() { for (let i = 0; i < times(3000); ++i) sink ^= js_middle(50); }

// The closures are young, and of two functions, so a stale pointer to one may lead to the other.
function js_closures() {
  for (let i = 0; i < times(1500); ++i) {
    const garbage = new Array(40);
    const calls = [function js_even() { return js_left(garbage.length); }, function js_odd() { return js_right(i & 63); }];
    sink ^= calls[i & 1]();
  }
}
function js_left(n) { return js_spin(n); }
function js_right(n) { return js_spin(n); }

function js_builtins() {
  const numbers = [];
  for (let i = 0; i < times(200); ++i) numbers.push((i * 7919) % 211);
  numbers.sort(function js_compare(a, b) { return a - b + (js_spin(20) & 0); });
  numbers.forEach(function js_each(n) { sink ^= js_spread(...numbers.slice(0, n & 31)); });
}
function js_spread(...rest) { return js_spin(100 + rest.length); }

// JSON.stringify is C++.
const serialized = Array.from({ length: 300 }, () => ({ toJSON: function js_to_json() { return js_spin(200); } }));
function js_callbacks() { sink ^= JSON.stringify(serialized.slice(0, times(300))).length; }

function* js_generator() { for (let i = 0; i < times(1000); ++i) yield js_spin(60); }
class js_class { constructor(n) { this.n = js_spin(n); } }
function js_thrower(n) { throw js_spin(n); }
function js_control() {
  for (const n of js_generator()) sink ^= new js_class(n & 63).n;
  for (let i = 0; i < times(20); ++i) {
    try { js_thrower(1000); } catch (thrown) { sink ^= thrown; }
  }
}

function js_recursion(depth = 40) { return depth > 0 ? js_recursion(depth - 1) + 1 : js_spin(100000); }

const text = "ab".repeat(400);
function js_regexp() {
  if (isTracing) trace();
  sink ^= /(a|b)*c/.test(text.slice(0, 300));
}

// (func (export "run") (param i32) (result i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))) (call $back))
const wasm = globalThis.WebAssembly && new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
  "0061736d01000000010a0260017f017f6000017f020701016d01660001030201000707010372756e0001" +
  "0a120110000340200041016b22000d000b10000b", "hex")), { m: { f: function js_from_wasm() { return js_spin(50000); } } });
function js_wasm() { if (wasm) sink ^= wasm.exports.run(300000); }

// Fresh functions start in the interpreter, are replaced on the stack, and lose their optimized code when `scale`
// changes under them or an argument's type does. Then they die, and others get their addresses.
const generations = new Array(process.argv.includes("forget") ? 1 : 16);
let fresh = null;
let serial = 0;
function compile(kind) {
  return new Function("js_spin", `/* ${serial++} */
    const settings = { scale${serial}: 1 };
    function js_change${kind}(late) { if (late) settings.scale${serial} = 1.5; return js_spin(late ? 200000 : 10); }
    function js_step${kind}(x, late) { return js_change${kind}(late) * settings.scale${serial} + x; }
    return function js_fresh${kind}(count, isLast) {
      let sum = 0;
      for (let i = 0; i < count; ++i) sum = js_step${kind}(isLast && i === 1000 ? 0.5 : i, isLast && i === count - 1);
      return sum;
    };`)(js_spin);
}
function js_churn(round) {
  if (round % 16 === 0 || isTracing) fresh = compile(isTracing ? round : (round >> 4) % 3);
  generations[serial % generations.length] = fresh;
  sink ^= fresh(isTracing ? 2 : 20000, round % 16 === 15);
}

const kinds = [js_inlining, js_closures, js_builtins, js_callbacks, js_control, js_regexp, js_wasm];
function js_main(round) {
  for (const kind of kinds) kind();
  js_recursion();
  js_churn(round);
  if (round % 64 === 63) globalThis.gc();
}

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) => sites;
for (let round = 0; round < 3; ++round) js_main(round);
isTracing = false;
console.log([...paths].join("\n"));
const wait = () => process.argv.includes("wait") && require("fs").readSync(0, Buffer.alloc(1));
console.error("ready");
wait();
const end = process.cpuUsage().user + 1000 * Number(process.argv[2]);
for (let round = 0; process.cpuUsage().user < end; ++round) js_main(round);
console.error("done", sink);
wait();
