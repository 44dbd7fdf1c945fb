/** Size and speed, in one report. Run it through `./dev bench`, on an idle machine. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BINARY, fixture } from "../support/command.mjs";
import { pageSpeeds } from "./page.mjs";

const line = (label, text) => console.log(`  ${label.padEnd(52)} ${text}`);

async function wasmSpeeds() {
  const api = await import("../../dist/recompute-tax.mjs");
  const scenario = fixture("scenarios/fsdp-32k.json");
  for (const name of ["estimate", "plan"]) {
    let calls = 0;
    const start = performance.now();
    for (; performance.now() - start < 2000; calls++) api[name](scenario);
    line(`${name}, 32 layers`, `${Math.round(calls / 2)} a second`);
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
console.log("\nNative");
execFileSync("cargo", ["bench", "--quiet", "--bench", "estimates"], { stdio: "inherit" });
await checkMany(1000);
await checkMany(10_000);
console.log("\nWebAssembly, in Node");
await wasmSpeeds();
console.log("\nThe page, in Chromium");
await pageSpeeds(line);
