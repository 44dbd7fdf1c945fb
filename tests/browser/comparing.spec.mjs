/** Pins and dropped files, side by side. */

import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { App, command, expect, fixture, inFreshProfile, printedPages, test } from "../support/app.mjs";

const SYNTHETIC = fixture("pass/synthetic.json");
const CONTRADICTION = fixture("review/contradiction.json");
const RUN = { model: "qwen3-8b", sequence_length: 4096, lora_rank: 16, policy: "full" };
const column = (app, label) => app.comparison().locator(`td[data-label="${label}"]`);
const names = (app) => app.comparison().locator("tbody td:first-child button");
const sortBy = (app, name) => app.comparison().getByRole("button", { name, exact: true }).click();
const onScreen = (app) => app.page.locator(".side-by-side, .field-by-field").allInnerTexts();
const fields = (page) => page.getByRole("table", { name: "Fields that differ" }).locator("tbody tr");

async function pinThreeGpus(app) {
  await app.explore(RUN);
  for (const [gpu, price] of Object.entries({ "h100-sxm": 3, "a100-80": 1.5, "rtx-4090": 0.4 })) {
    await app.set({ gpu });
    expect(JSON.parse(await app.exported()).scenario.price_per_gpu_hour).toBeFalsy();
    await app.set({ price_per_gpu_hour: price });
    await app.click("Add to Compare");
  }
  await app.click("Compare them");
}

test("a comparison of three GPUs opens in a fresh profile exactly as it was sent", async ({
  app,
  page,
  browser,
}, testInfo) => {
  await app.showMemoryIn("GB");
  await pinThreeGpus(app);
  await sortBy(app, "Cost of 1B tokens");
  await page.getByLabel("To", { exact: true }).selectOption({ label: "Pin 3" });
  await expect(column(app, "Verdict")).toHaveCount(3);
  await expect(app.comparison()).toContainText("1 × A100-80");
  await expect(app.comparison().locator("tbody")).not.toContainText("tokens");
  await expect(page.getByText("The rows with a scenario share")).toContainText("lora_rank 16");
  const { memory } = JSON.parse(command(["estimate", "-", "--json"], JSON.stringify(RUN)));
  await expect(column(app, "Needs, GB").first()).toContainText((memory.peak_bytes / 1e9).toFixed(1));
  await expect(page.locator("main")).not.toContainText("invalid");
  const sent = await onScreen(app);

  expect(await onScreen(await inFreshProfile(browser, await app.copied("Copy link")))).toEqual(sent);
  const path = testInfo.outputPath("saved.html");
  writeFileSync(path, await app.download("Save as one HTML file"));
  expect(await onScreen(await inFreshProfile(browser, pathToFileURL(path).href))).toEqual(sent);

  const file = await app.exported();
  const other = await inFreshProfile(browser, page.url().split("#")[0]);
  await other.choose(["comparison.json", file]);
  await expect(names(other)).toHaveText(await names(app).allTextContents());
  expect(await other.exported()).toBe(file);
  await expect(app.notice).toBeHidden({ timeout: 15_000 });
  expect(await app.copied(() => app.fromMenu("Share", "Copy Markdown"))).toBe(
    command(["compare", "-", "--format", "markdown", "--unit", "gb"], file),
  );
  expect(await printedPages(page)).toBe(1);
});

test("a run is pinned only once, and can be renamed", async ({ app, page }) => {
  await app.settled();
  for (const _ of [1, 2]) await app.click("Add to Compare");
  await app.click("Compare");
  await expect(names(app)).toHaveText(["Pin 1"]);
  await app.click("Rename Pin 1");
  await page.keyboard.press("Control+A");
  await page.keyboard.type("As it is today\n");
  await page.reload();
  await expect(names(app)).toHaveText(["As it is today"]);
});

test("ten records print on one page with the chosen pair, and more rows repeat the headings", async ({ app, page }) => {
  const records = (from, count) =>
    Array.from({ length: count }, (_, index) => [
      `run ${from + index}.json`,
      SYNTHETIC.replace(": 96,", `: ${from + index},`),
    ]);
  await app.drop(...records(1, 10));
  await page.getByLabel("To", { exact: true }).selectOption({ label: "run 7.json" });
  expect(await app.copied(() => app.fromMenu("Share", "Copy Markdown"))).toMatch(
    /recompute_flops_tflops.*\| 1 \| 7 \|/,
  );
  expect(await printedPages(page)).toBe(1);
  await page.emulateMedia({ media: "print" });
  await expect(fields(page)).toBeVisible();
  await app.drop(...records(11, 40));
  await expect(names(app)).toHaveCount(50);
  const secondPage = async () => (await page.pdf({ format: "A4", pageRanges: "2" })).length;
  const withHeadings = await secondPage();
  await app
    .comparison()
    .locator("thead")
    .evaluate((head) => head.style.setProperty("visibility", "hidden"));
  expect(await secondPage()).toBeLessThan(withHeadings - 100);
});

test("an opened pin follows its edits, until they are pinned beside it", async ({ app }) => {
  await app.explore(RUN);
  await app.click("Add to Compare");
  await app.click("Compare");
  await app.comparison().getByRole("button", { name: "Open Pin 1" }).click();
  await app.set({ micro_batch: 2 });
  await expect(app.page.getByText("You are editing Pin 1")).toBeVisible();
  await app.click("Compare");
  await expect(app.page.locator(".side-by-side")).toContainText("micro-batch 2");
  await app.click("Explore");
  await app.click("Add to Compare");
  await app.click("Compare");
  await expect(app.comparison().locator(".help")).toHaveText([/^micro-batch 1/, /^micro-batch 2/]);
});

test("dropped records and scenarios get coloured verdicts, and sort with the unknown last", async ({ app }) => {
  await app.drop(
    ["run10.json", CONTRADICTION],
    ["bad.json", "{oops"],
    ["Run2.json", SYNTHETIC],
    ["s.json", JSON.stringify(RUN)],
  );
  await expect(column(app, "Verdict")).toHaveText(["review", "invalid", "pass", "fits"]);
  await expect(column(app, "Verdict").locator("span")).toHaveClass([/caution/, /bad/, /good/, /good/]);
  await sortBy(app, "Verdict");
  await expect(column(app, "Verdict")).toHaveText(["pass", "fits", "review", "invalid"]);
  await sortBy(app, "Name");
  await expect(names(app)).toHaveText(["Run2.json", "run10.json", "s.json"]);
  for (const first of ["20 %", "110 %"]) {
    await sortBy(app, "FLOP tax");
    await expect(column(app, "FLOP tax")).toHaveText([first, /%/, /%/, "–"]);
  }
  await app.click("Open s.json");
  await expect(app.answer).toContainText("Fits");
});

test("a row follows its record's edits, stays beside a second drop, and can be removed", async ({ app }) => {
  await app.drop(["a.json", SYNTHETIC], ["b.json", CONTRADICTION]);
  await app.click("Open a.json");
  await app.type("recompute_flops_tflops", "240");
  await app.click("Compare");
  await expect(column(app, "FLOP tax")).toHaveText(["50 %", "110 %"]);
  await app.drop(["a.json", SYNTHETIC], ["b.json", CONTRADICTION]);
  await expect(column(app, "FLOP tax")).toHaveText(["50 %", "110 %", "20 %"]);
  await app.click("Undo");
  await app.click("Remove b.json");
  await expect(column(app, "FLOP tax")).toHaveText(["50 %"]);
  await app.click("Undo that");
  await expect(names(app)).toHaveText(["a.json", "b.json"]);
});

test("a link to another comparison leaves the reader's own within reach", async ({ app, page }) => {
  await app.drop(["mine.json", SYNTHETIC], ["also mine.json", SYNTHETIC]);
  await expect(names(app)).toHaveCount(2);
  await page.goto("about:blank");
  await new App(page).open(`./${command(["link", "-"], fixture("comparisons/version-1.json")).trim()}`);
  await expect(names(app)).toHaveCount(3);
  await page.getByRole("row", { name: "also mine.json" }).getByRole("button").click();
  await expect(names(app)).toHaveText(["mine.json", "also mine.json"]);
});

test("field by field, 480 is 480.0, and long texts show where they differ", async ({ app, page }) => {
  const record = (end) => SYNTHETIC.replace('"synthetic:', `"${"alike ".repeat(40)}${end}`);
  await app.drop(["a.json", record("first")], ["b.json", record("second").replace("480", "480.0")]);
  await expect(fields(page)).toHaveText([/^population….*first.*….*second/]);
});

test("an edited record is compared with what was imported", async ({ app, page }) => {
  await app.import("review/contradiction.json");
  await app.type("activation_memory_saved_gb", "50");
  await app.click("Compare");
  await expect(fields(page)).toHaveText(["activation_memory_saved_gb9650"]);
  await expect(page.getByRole("listitem")).toHaveText([/^saving-exceeds-vram/]);
});

test("markup in a name or a population stays text", async ({ app, page }) => {
  await app.drop(["<img src=x>|`.json", fixture("pass/markup.json")], ["b.json", SYNTHETIC]);
  await expect(names(app).first()).toHaveText("<img src=x>|`.json");
  await expect(page.locator("#app :is(script, img, a, iframe, b)")).toHaveCount(0);
  expect(await app.copied(() => app.fromMenu("Share", "Copy Markdown"))).not.toMatch(/<|[^\\]`/);
});

test("on Compare, Undo brings rows back one by one, and leaves the record alone", async ({ app }) => {
  await app.set({ sequence_length: 1234 });
  await app.drop(["a.json", SYNTHETIC], ["b.json", CONTRADICTION]);
  for (const name of ["Remove a.json", "Remove b.json", "Undo", "Undo"]) await app.click(name);
  await expect(names(app)).toHaveText(["a.json", "b.json"]);
  await app.click("Explore");
  await expect(app.input("sequence_length")).toHaveValue("1234");
});

test("an edited record reaches the reviewer as edited, in a row and by itself", async ({ app, browser }) => {
  await app.drop(["a.json", SYNTHETIC], ["b.json", CONTRADICTION]);
  await app.click("Open a.json");
  await app.type("max_allowed_flop_tax_percent", "90");
  const alone = await inFreshProfile(browser, await app.link());
  await app.click("Compare");
  const inRow = await inFreshProfile(browser, await app.link());
  await expect(inRow.comparison().locator(".help")).toHaveText([/^Edited.*Tax limit 90 %/s, /^synthetic/]);
  await inRow.comparison().getByRole("button", { name: "Open a.json" }).click();
  for (const one of [alone, inRow]) await expect(one.page.locator(".judgement")).toContainText("edited from a.json");
});

test("two files of one name keep their own rows", async ({ app }) => {
  await app.drop(["record.json", SYNTHETIC], ["record.json", CONTRADICTION]);
  await expect(names(app)).toHaveText(["record.json", "record.json (2)"]);
  await app.drop(["record.json", CONTRADICTION], ["other.json", SYNTHETIC]);
  await expect(column(app, "Verdict")).toHaveText(["pass", "review", "pass"]);
});

test("a row says when only reasoning stands behind its estimate", async ({ app }) => {
  await app.drop(["ring.json", JSON.stringify({ ...RUN, context_parallel: 2 })], ["b.json", SYNTHETIC]);
  await expect(app.comparison()).toContainText(/Only our reasoning.*context parallel/);
});
