/** Logs and snapshots: against the estimate, as a record, and as that record's evidence. */

import { truncateSync, writeFileSync } from "node:fs";
import { command, expect, fixture, fixturePath, inFreshProfile, test } from "../support/app.mjs";

const mark = (app) => app.headline.locator(".memory-bar .measured");
const path = (name) => fixturePath(`snapshots/${name}`);

test("a pasted log is a mark on the bar, and is explained", async ({ app }) => {
  await app.explore({ model: "llama-3.1-8b", sequence_length: 4096, lora_rank: 16, policy: "none" });
  const gib = ((await app.value("peak_bytes")) / 2 ** 30).toFixed(2);
  await app.set({ policy: "full" });
  await app.paste(`{'loss': 1.2, 'memory/max_allocated (GiB)': ${gib}}`);
  await expect(mark(app)).toContainText(`Measured ${Number(gib).toFixed(1)} GiB at the peak`);
  await expect(app.measured.getByRole("heading")).toContainText("what the run would take with checkpointing off");
  await expect(app.measured.getByRole("heading")).toBeInViewport();
  await expect(app.headline).toContainText("The run that was measured took");
  await app.click("Estimate the run as it ran");
  await expect(app.input("policy")).toHaveValue("none");
  await expect(app.measured.getByRole("heading")).toContainText("the estimate agrees");
  await app.click("Remove log");
  await expect(mark(app)).toHaveCount(0);
});

test("a snapshot that comes before its run waits for it, and is read with progress", async ({ app, page }) => {
  await page.evaluate(() => {
    window.shares = new Set();
    const note = () => window.shares.add(document.querySelector('[aria-label="Reading the snapshot"]')?.value);
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, attributes: true });
  });
  const requests = [];
  page.on("request", (request) => request.postData() && requests.push(request.url()));
  await app.chooseSnapshots("mid-run.pickle");
  await expect(app.measured).toContainText("add the run's config");
  expect(await page.evaluate(() => [...window.shares].filter((share) => share > 0).length)).toBeGreaterThan(0);
  await app.chooseSnapshots("scenario.json");
  await expect(app.measured.getByRole("heading")).toContainText("a length of 5,000");
  for (const name of ["Weights", "Optimizer state", "Kept activations", "Logits and loss", "Estimate, as it ran"]) {
    await expect(app.measured.getByRole("application")).toContainText(name);
  }
  expect(requests).toEqual([]);
});

test("growth is named with its blocks, and a link has the figures and none of the code's names", async ({
  app,
  page,
  browser,
}) => {
  await app.measure("scenario.json", "growing.pickle");
  const [verdict, table] = [app.measured.getByRole("heading"), (one) => one.measured.getByRole("table")];
  await expect(verdict).toContainText("memory grows by 500 MiB with each step");
  await expect(table(app)).toContainText(/Logits and loss.*\.py:/s);
  const other = await inFreshProfile(browser, await app.copied("Copy link"));
  await expect(other.measured.getByRole("heading")).toHaveText(await verdict.innerText());
  await expect(table(other)).not.toContainText(".py");
  await page.reload();
  await expect(table(app)).toContainText(".py:");
});

test("two snapshots make the command's record, which a reviewer confirms from the files", async ({ app, browser }) => {
  const pair = ["checkpointing-off.pickle", "as-stated.pickle"];
  await app.measure("scenario.json", ...pair);
  await expect(app.measured.getByRole("heading")).toContainText("the estimate agrees");
  await app.click("Make a measured record");
  await app.type("max_allowed_flop_tax_percent", "100");
  await app.expectStatus("pass");
  const record = await app.exported();
  const printed = JSON.parse(command(["record", path("scenario.json"), ...pair.map(path), "--max-tax", "100"]));
  expect({ ...JSON.parse(record), observedAt: "" }).toEqual({ ...printed, observedAt: "" });

  const reviewer = await inFreshProfile(browser, await app.link());
  const check = reviewer.check("measurement-mismatch");
  await expect(check).toContainText(/not confirmed yet.*as-stated.pickle/s);
  await expect(reviewer.page.getByRole("region", { name: "Evidence" })).toContainText("The FLOPs are derived");
  await reviewer.chooseSnapshots("growing.pickle");
  await reviewer.expectStatus("review");
  await reviewer.chooseSnapshots(...pair);
  await expect(check).toContainText("The files confirm the measured figures");
  await reviewer.expectStatus("pass");
  await reviewer.type("activation_memory_saved_gb", "20");
  await expect(check).toContainText("do not match the files");
});

test("a snapshot past the limit, or one that holds code, is refused and the run stays", async ({ app, page }, info) => {
  await app.explore(JSON.parse(fixture("snapshots/scenario.json")));
  const [before, large] = [await app.value("peak_bytes"), info.outputPath("large.pickle")];
  writeFileSync(large, Buffer.from([0x80, 4]));
  truncateSync(large, 2 ** 30);
  await page.locator('input[type="file"]').first().setInputFiles(large);
  await expect(app.refusal).toContainText("limit of 256 MiB");
  await app.choose(["code.pickle", Buffer.from("\x80\x04\x8c\x02os\x8c\x06getcwd\x93)R.", "latin1")]);
  await expect(app.refusal).toContainText("Nothing in it was run");
  await app.click("Explore");
  expect(await app.value("peak_bytes")).toBe(before);
});
