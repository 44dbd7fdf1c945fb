/** Size and speed, in one report. Run it through `./dev bench`, on an idle machine. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { BINARY, fixture } from "../support/command.mjs";
import { DIST } from "../support/server.mjs";
import { pageSpeeds } from "./page.mjs";

const line = (label, text) => console.log(`  ${label.padEnd(52)} ${text}`);

function sizes() {
  const gzipped = (name) => gzipSync(readFileSync(join(DIST, name))).length;
  const wasm = readdirSync(DIST).find((name) => name.endsWith(".wasm"));
  line("the page and its wasm, gzipped", `${Math.round((gzipped("index.html") + gzipped(wasm)) / 1000)} kB`);
}

/** The native cases again, each against its native time. */
async function wasmSpeeds(native) {
  const api = await import("../../dist/recompute-tax.mjs");
  for (const { label, verb, scenario, microseconds } of native) {
    const [times, start] = [[], performance.now()];
    while (performance.now() - start < 2000) {
      const call = performance.now();
      api[verb](scenario);
      times.push(1000 * (performance.now() - call));
    }
    const median = times.toSorted((a, b) => a - b)[times.length >> 1];
    const [own, other] = [microseconds, median].map((time) => time.toFixed(0).padStart(7));
    line(label, `${own} µs ${other} µs ${(median / microseconds).toFixed(1).padStart(5)} times`);
  }
}

/** Standard input comes last, so the command waits there while its memory is read. */
async function checkMany(count) {
  const folder = mkdtempSync(join(tmpdir(), "recompute-tax-"));
  const names = Array.from({ length: count }, (_, index) => `${index}.json`);
  for (const name of names) writeFileSync(join(folder, name), fixture("review/llama-4k-full.json"));
  const start = performance.now();
  const child = spawn(BINARY, ["check", "--json", ...names, "-"], { cwd: folder });
  let reports = 0;
  for await (const _ of createInterface({ input: child.stdout })) if (++reports === count) break;
  const seconds = (performance.now() - start) / 1000;
  const kilobytes = Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)]));
  child.kill();
  await once(child, "exit");
  rmSync(folder, { recursive: true });
  line(`check on ${count} files`, `${seconds.toFixed(2)} s, ${(kilobytes / 1000).toFixed(1)} MB resident`);
}

console.log(`${cpus().length} × ${cpus()[0].model}`);
sizes();
console.log("\nNative, and WebAssembly in Node");
const native = execFileSync("cargo", ["bench", "--quiet", "--bench", "estimates"], { encoding: "utf8" });
await wasmSpeeds(
  native
    .trim()
    .split("\n")
    .map((text) => JSON.parse(text)),
);
await checkMany(1000);
await checkMany(10_000);
console.log("\nThe page, in Chromium");
await pageSpeeds(line);
