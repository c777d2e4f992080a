// Spins under 20 frames for a second, and prints the % of its time that it was kept from running. See loads.c.

/** @param {number} durationMs */
function shareStalled(durationMs) {
  const start = performance.now();
  let last = start;
  let stalled = 0;
  let elsewhere = 0;
  while (last - start < durationMs) {
    const now = performance.now();
    if (now - last > 5) {
      elsewhere += now - last;
    } else if (now - last > 0.001) {
      stalled += now - last;
    }
    last = now;
  }
  return (100 * stalled) / (last - start - elsewhere);
}

/** @type {(depth: number, durationMs: number) => number} */
const descend = (depth, durationMs) => (depth > 0 ? descend(depth - 1, durationMs) : shareStalled(durationMs));

for (let round = 0; round < 30; ++round) descend(20, 10);
console.log(descend(20, 1000).toFixed(3));
