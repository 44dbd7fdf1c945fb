/** Gives each recorded snapshot of planted.jsonl to the page, which must say what the command found. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, expect } from "@playwright/test";
import { App, fixture } from "../support/app.mjs";
import { CHROMIUM } from "../support/browsers.mjs";
import { serve } from "../support/server.mjs";

const [folders, ...names] = process.argv.slice(2);
const runs = fixture("reference/virtual-gpu/planted.jsonl").trim().split("\n").map(JSON.parse);
const [browser, host] = await Promise.all([chromium.launch(CHROMIUM), serve()]);

for (const { name, found, label } of runs.filter((run) => names.length === 0 || names.includes(run.name))) {
  const { files, gpu, gpus } = JSON.parse(readFileSync(join(folders, name, "case.json"), "utf8"));
  const app = await new App(await browser.newPage()).open(host.url);
  const paths = [...files, "snapshot.pickle"].map((file) => join(folders, name, file));
  await app.page.locator('input[type="file"]').setInputFiles(paths);
  await app.measured.waitFor();
  await app.set({ gpu, gpus });
  const verdict = app.measured.locator("[data-measured]");
  await expect(verdict).toContainText("Measured", { timeout: 60_000 });
  await expect(app.page.locator('[aria-busy="true"]')).toHaveCount(0, { timeout: 60_000 });
  const [kind, words] = [await verdict.getAttribute("data-measured"), await verdict.innerText()];
  const agrees = label ? words.endsWith(`with ${label}.`) : kind === found;
  console.log(`${agrees ? "ok  " : "FAIL"}  ${name}: ${words}`);
  process.exitCode ||= agrees ? 0 : 1;
  await app.page.close();
}
await Promise.all([browser.close(), host.close()]);
