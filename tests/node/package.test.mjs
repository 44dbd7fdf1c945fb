/** What the build puts in dist/. */

import assert from "node:assert/strict";
import { copyFile, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { DIST } from "../support/server.mjs";

const pageWasm = async () => {
  const name = (await readdir(DIST)).find((file) => file.endsWith(".wasm"));
  return readFile(join(DIST, name));
};

test("the module works alone in an empty folder, and exports its functions", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "recompute-tax-"));
  t.after(() => rm(folder, { recursive: true }));
  await copyFile(join(DIST, "recompute-tax.mjs"), join(folder, "copy.mjs"));
  const api = await import(pathToFileURL(join(folder, "copy.mjs")));

  assert.deepEqual(Object.keys(api), ["check", "diagnose", "estimate", "load", "plan"]);
  for (const run of Object.values(api)) assert.equal(run("{").status, "invalid");
});

test("the wasm names no folder of the machine that built it", async () => {
  const text = (await pageWasm()).toString("latin1");
  assert.ok(text.includes("flop-tax-over-limit"));
  assert.ok(!text.includes(join(DIST, "..", "src")), "the checkout");
  assert.equal(text.match(/[\w/.-]*\/(\.cargo|\.rustup|\.tools|registry\/src)\/[\w/.-]*/)?.[0], undefined);
});

test("the page's wasm is plain, and keeps its panic messages", async () => {
  const wasm = await pageWasm();
  const exports = WebAssembly.Module.exports(await WebAssembly.compile(wasm)).map(({ name }) => name);
  for (const name of ["mount", "work"]) assert.ok(exports.includes(name), name);
  for (const text of ["index out of bounds", "src/estimator/cost/walk/"]) assert.ok(wasm.includes(text), text);
});
