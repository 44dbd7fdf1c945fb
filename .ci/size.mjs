/** Prints the gzipped download of dist/, and fails above the budget. */

import { readdirSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

/** A guard against growth, not a target. */
const BUDGET = 800_000;
const dist = new URL("../dist/", import.meta.url);

/** At zlib's default level, which is what hosts use. */
const gzipped = (name) => gzipSync(readFileSync(new URL(name, dist))).length;
const print = (bytes, label) => console.log(`${bytes.toLocaleString("en-US").padStart(9)}  ${label}`);
const sum = (names) => names.map(gzipped).reduce((a, b) => a + b, 0);

const names = readdirSync(dist, { recursive: true });
const counted = ["index.html", ...names.filter((name) => name.endsWith(".wasm")), "service-worker.js"];
const total = sum(counted);

for (const name of counted) print(gzipped(name), name);
print(total, `bytes gzipped to the first answer, of a budget of ${BUDGET.toLocaleString("en-US")}`);
print(
  sum(names.filter((name) => /\.(md|py|json)$/.test(name))),
  "afterwards, for offline use: the accuracy page, measure.py and the schemas",
);

if (total > BUDGET) {
  console.error(`The download is ${total - BUDGET} bytes over its budget.`);
  process.exitCode = 1;
}
