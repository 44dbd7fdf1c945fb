/** Links, storage, reports and many records. */

import { createHash } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { App, command, expect, fixture, fixturePath, test } from "../support/app.mjs";

const SYNTHETIC = fixture("pass/synthetic.json");
const fragmentOf = (text) => command(["link", "-"], text).trim();

/** For the tests that type into a record. */
const auditing = (name, body) =>
  test(name, async ({ app, page, context }) => {
    await app.import("review/contradiction.json");
    await body({ app, page, context });
  });

test("a link from Explore opens on Explore, and goes on following its scenario", async ({ app, browser }) => {
  await app.set({ sequence_length: "16k" });
  const other = await new App(await (await browser.newContext()).newPage()).open(await app.link());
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
  const other = await new App(await (await browser.newContext()).newPage()).open(link);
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
  await app.expectStatus("invalid");
});

auditing("a second link in the same tab does not destroy the work there", async ({ app, page }) => {
  await app.type("forward_flops_tflops", "4321");
  await page.evaluate((fragment) => location.assign(fragment), fragmentOf(SYNTHETIC));
  await expect(app.input("forward_flops_tflops")).toHaveValue("480");
  await app.click("Back to it");
  await expect(app.input("forward_flops_tflops")).toHaveValue("4321");
  await app.link();
});

auditing("work survives an instant reload and a closed tab, until it is cleared", async ({ app, page, context }) => {
  await app.type("forward_flops_tflops", "111");
  await app.link();
  await app.type("forward_flops_tflops", "222");
  await page.reload();
  await expect(app.input("forward_flops_tflops")).toHaveValue("222");
  await app.link();
  await page.close();
  const again = await new App(await context.newPage()).open();
  await expect(again.input("forward_flops_tflops")).toHaveValue("222");
  await again.link();
  await again.click("Records");
  await again.click("Clear recent records");
  expect(await again.page.evaluate(() => localStorage.length)).toBe(0);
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

auditing("two tabs do not overwrite each other", async ({ app, context }) => {
  await app.type("population", "first tab");
  await app.link();
  const second = await new App(await context.newPage()).open();
  await second.type("population", "second tab");
  await second.link();
  for (const [tab, text] of [
    [app, "first tab"],
    [second, "second tab"],
  ]) {
    await tab.page.reload();
    await expect(tab.input("population")).toHaveValue(text);
  }
  await app.click("Records");
  await expect(app.page.getByRole("table", { name: "Recent records" })).toContainText(/second tab.*first tab/);
});

for (const [state, script] of Object.entries({
  blocked: () => Object.defineProperty(window, "localStorage", { get: () => null.denied }),
  full: () => Object.assign(Storage.prototype, { setItem: () => null.full }),
})) {
  test(`with storage ${state}, it works and says so`, async ({ page }) => {
    await page.addInitScript(script);
    const app = await new App(page).open();
    await app.import("pass/synthetic.json");
    await app.type("forward_flops_tflops", "333");
    await expect(page.getByText("Browser storage is blocked or full")).toBeVisible();
    await app.link();
    await page.reload();
    await expect(app.input("forward_flops_tflops")).toHaveValue("333");
  });
}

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
  expect((await page.pdf({ format: "A4" })).toString("latin1").match(/\/Type \/Page\b/g)).toHaveLength(1);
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
  await expect(saved.page.getByLabel("Text to copy")).toHaveValue(/^#r1\./);
  await saved.click("Dismiss");
  await saved.click("Accuracy");
  await expect(saved.page.getByRole("heading", { name: "Runs on an H100" })).toBeVisible();
  expect(saved.errors).toEqual([]);
});

test("many records give a sortable table, and any two can be compared", async ({ app, page }) => {
  await app.drop(["b.json", fixture("review/contradiction.json")], ["c.json", "{oops"], ["a.json", SYNTHETIC]);
  const column = (index) => page.getByRole("table", { name: "Verdicts" }).locator(`td:nth-child(${index})`);
  await expect(column(2)).toHaveText(["pass", "review", "invalid"]);
  await app.click("Tax");
  await app.click("Tax");
  await expect(column(3)).toHaveText(["110 %", "20 %", "unknown"]);
  await page.getByLabel("From", { exact: true }).selectOption({ label: "a.json" });
  await page.getByLabel("To", { exact: true }).selectOption({ label: "b.json" });
  await expect(page.getByRole("row", { name: /^recompute_flops_tflops/ })).toContainText(/96.*528/);
  await expect(page.getByRole("heading", { name: "Findings that came" })).toBeVisible();
});

test("an edited record is compared with what was imported", async ({ app, page }) => {
  await app.import("review/contradiction.json");
  await app.type("activation_memory_saved_gb", "50");
  await app.click("Records");
  await expect(page.getByRole("table", { name: "Fields that differ" }).locator("tbody tr")).toHaveText([
    "activation_memory_saved_gb9650",
  ]);
  await expect(page.getByRole("listitem")).toHaveText([/^saving-exceeds-vram/]);
});
