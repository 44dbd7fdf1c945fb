/** Links and reports. */

import { createHash } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { deflateRawSync } from "node:zlib";
import { App, command, expect, fixture, fixturePath, inFreshProfile, printedPages, test } from "../support/app.mjs";

const SYNTHETIC = fixture("pass/synthetic.json");
const fragmentOf = (text) => command(["link", "-"], text).trim();

/** For the tests that type into a record. */
const auditing = (name, body) =>
  test(name, async ({ app, page, context }) => {
    await app.import("review/contradiction.json");
    await body({ app, page, context });
  });

test("a link from Explore opens on Explore, and goes on as the same run", async ({ app, browser }) => {
  await app.set({ sequence_length: "16k" });
  const other = await inFreshProfile(browser, await app.link());
  expect(await other.value("peak_bytes")).toBe(await app.value("peak_bytes"));
  for (const one of [app, other]) await one.set({ micro_batch: 2 });
  expect(await other.exported()).toBe(await app.exported());
});

test("a link opens in a fresh profile, and copying it says what it holds", async ({ app, browser }) => {
  await app.import("pass/synthetic.json");
  await app.type("population", "synthetic: naïve 数 🙂");
  const link = await app.link();
  expect(await app.copied("Copy link")).toBe(link);
  await expect(app.notice).toContainText("contains the whole record");
  const other = await inFreshProfile(browser, link);
  expect(await other.exported()).toBe(await app.exported());
});

test("a long link offers the file", async ({ app }) => {
  const noise = Array.from({ length: 200 }, (_, index) => createHash("sha256").update(String(index)).digest("hex"));
  await app.import("noisy.json", { ...JSON.parse(SYNTHETIC), noise });
  await app.copied("Copy link");
  expect(JSON.parse(await app.download("Download the file")).noise).toEqual(noise);
});

test("a cut link says so, and shows no example in its place", async ({ page }) => {
  const app = await new App(page).open(`./${fragmentOf(SYNTHETIC).slice(0, -9)}`);
  await expect(app.refusal).toContainText("damaged or cut short");
  await expect(app.refusal).toContainText("no verdict on what was sent");
  await app.expectStatus("invalid");
  await expect(page.locator("input:visible, [data-figure], .problem:visible")).toHaveCount(0);
});

auditing("a second link in the same tab does not destroy the work there", async ({ app, page }) => {
  await app.type("forward_flops_tflops", "4321");
  await page.evaluate((fragment) => location.assign(fragment), fragmentOf(SYNTHETIC));
  await expect(app.input("forward_flops_tflops")).toHaveValue("480");
  await app.click("Back to it");
  await expect(app.input("forward_flops_tflops")).toHaveValue("4321");
  await app.link();
});

auditing("an earlier link shows the record as it was then", async ({ app, page }) => {
  await app.type("forward_flops_tflops", "1");
  const earlier = await app.link();
  await app.input("forward_flops_tflops").press("2");
  await app.link();
  await page.goto("about:blank");
  await app.open(earlier);
  await expect(app.input("forward_flops_tflops")).toHaveValue("1");
});

test("links and storage from the first release open", async ({ page }) => {
  await page.addInitScript(
    (text) => localStorage.setItem("recompute-tax:record:1", text),
    fixture("storage/version-1.txt"),
  );
  const app = await new App(page).open();
  await expect(app.input("forward_flops_tflops")).toHaveValue("500");
  const links = readdirSync(fixturePath("links")).filter((name) => !name.endsWith(".json"));
  expect(links.length).toBeGreaterThan(0);
  for (const name of links) {
    await app.paste(fixture(`links/${name}`));
    await app.click("Audit");
    expect(await app.exported()).toBe(fixture(`links/${name.replace(/\.\w+$/, ".json")}`));
  }
});

test("the report carries the export's SHA-256, and prints on one page", async ({ app, page }) => {
  await app.import("review/llama-4k-full.json");
  const digest = createHash("sha256")
    .update(await app.exported())
    .digest("hex");
  await app.click("Report");
  await expect(page.getByText(digest)).toBeVisible();
  expect(await printedPages(page)).toBe(1);
});

test("markup stays text in the page and in the saved page, which opens from disk", async ({
  app,
  context,
}, testInfo) => {
  await app.import("pass/markup.json");
  await app.click("Report");
  const path = testInfo.outputPath("saved.html");
  writeFileSync(path, await app.download("Save as one HTML file"));
  const saved = await new App(await context.newPage()).open(pathToFileURL(path).href);
  await app.click("Audit");
  for (const one of [app, saved]) {
    await expect(one.page.locator(".population")).toContainText("</script>");
    await expect(one.page.locator("#app :is(script, img, a, iframe, b)")).toHaveCount(0);
  }
  expect(await saved.exported()).toBe(fixture("pass/markup.json"));
  await saved.page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await saved.click("Copy link");
  await expect(saved.page.getByLabel("Text to copy")).toHaveValue(/^#r3\./);
  await saved.click("Dismiss");
  await saved.accuracy();
  await expect(saved.row("Real GPUs")).toBeVisible();
  expect(saved.errors).toEqual([]);
});

test("a reviewer gets the sender's view, unit, trainer and name, and the same verdict after the same edit", async ({
  app,
  page,
  browser,
}) => {
  await app.example("QLoRA of Qwen3 8B on a 16 GB card");
  await app.set({ trainer: "trl", sequence_length: 512, max_allowed_flop_tax_percent: 200 });
  await app.showMemoryIn("GB");
  await app.view("Trade-offs");
  const other = await inFreshProfile(browser, await app.copied("Copy link"));
  await other.settled();
  await expect(other.page.locator(".results")).toHaveText(await page.locator(".results").textContent());
  await expect(other.answer).toContainText(" GB");
  for (const one of [app, other]) {
    await one.set({ sequence_length: 1024 });
    await one.settled();
    await one.click("Audit this run");
    await one.expectStatus("pass");
    await expect(one.page.locator(".judgement")).toContainText("edited from Example: QLoRA of Qwen3 8B");
  }
});

test("a saved file opens on the view that its sender was working in", async ({ app, context }, testInfo) => {
  await app.set({ max_allowed_flop_tax_percent: 90 });
  await app.click("Report");
  const path = testInfo.outputPath("saved.html");
  writeFileSync(path, await app.download("Save as one HTML file"));
  const saved = await new App(await context.newPage()).open(pathToFileURL(path).href);
  await expect(saved.answer).toContainText("Fits:");
});

test("a link cannot pass other figures off as our estimate", async ({ app, page }) => {
  await app.set({ max_allowed_flop_tax_percent: 90 });
  const record = JSON.stringify({ ...JSON.parse(await app.exported()), recompute_flops_tflops: 1 });
  const text = `{"name":"forged","follows":true,"tab":"Audit"}\x1e${record}`;
  const checksum = createHash("sha256").update(text).digest("hex").slice(0, 8);
  await app.paste(`#r2.${checksum}.${deflateRawSync(text).toString("base64url")}`);
  await expect(page.locator(".verdict")).toContainText("has a scenario, which its figures are held against");
});

test("what sticks to a link's end does not break it", async ({ page }) => {
  for (const end of ['"', "]", "%29", ").", "**"]) {
    await page.goto("about:blank");
    const app = await new App(page).open(`./${fragmentOf(SYNTHETIC)}${end}`);
    await app.expectStatus("pass");
  }
});

test("a report names its record, and Compare has a report of its own", async ({ app, page }) => {
  await app.drop(["a.json", SYNTHETIC], ["b.json", SYNTHETIC]);
  await expect(app.comparison()).toBeVisible();
  expect(await app.copied(() => app.fromMenu("Share", "Copy Markdown"))).toMatch(
    /^### Recompute Tax comparison: 2 rows/,
  );
  await app.click("Open a.json");
  await app.click("Report");

  expect(await app.copied("Copy Markdown")).toContain("Record: a.json");
  await page.emulateMedia({ media: "print" });
  await expect(page.getByText("Record: a.json")).toBeVisible();
});
