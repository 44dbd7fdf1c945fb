/** What the build puts in dist/. */

import assert from "node:assert/strict";
import { copyFile, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { unpacked } from "../../www/host/packed.js";
import { DIST } from "../support/server.mjs";

test("the module works alone in an empty folder, and exports three functions", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "recompute-tax-"));
  t.after(() => rm(folder, { recursive: true }));
  await copyFile(join(DIST, "recompute-tax.mjs"), join(folder, "copy.mjs"));
  const api = await import(pathToFileURL(join(folder, "copy.mjs")));

  assert.deepEqual(Object.keys(api), ["check", "estimate", "plan"]);
  for (const run of Object.values(api)) assert.equal(run("{").status, "invalid");
});

test("the wasm names no folder of the machine that built it", async () => {
  const name = (await readdir(DIST)).find((file) => file.endsWith(".wasm"));
  const text = Buffer.from(await unpacked(await readFile(join(DIST, name)))).toString("latin1");
  assert.ok(text.includes("flop-tax-over-limit"));
  assert.ok(!text.includes(join(DIST, "..", "src")), "the checkout");
  assert.equal(text.match(/[\w/.-]*\/(\.cargo|\.rustup|\.tools|registry\/src)\/[\w/.-]*/)?.[0], undefined);
});
