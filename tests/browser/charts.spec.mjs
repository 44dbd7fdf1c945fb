/** Reading a chart, adopting a point, and saving it. */

import { readFileSync } from "node:fs";
import { expect, test } from "../support/app.mjs";

const chart = (page) => page.getByRole("application");
const readout = (page) => page.locator(".readout");

/** Steps through the points by keyboard, and returns the place in the window of the first that reads so. */
async function placeOf(page, words) {
  for (let presses = 0; presses < 100 && !(await readout(page).textContent()).includes(words); presses++) {
    await chart(page).press("ArrowRight");
  }
  await expect(readout(page)).toContainText(words);
  const { x, y, width, height } = await page.locator(".ring").boundingBox();
  await chart(page).press("ArrowLeft");
  return [x + width / 2, y + height / 2];
}

test.beforeEach(({ app }) => app.explore("scenarios/trainer-32k.json"));

test("the arrow keys read a point, and Enter adopts it", async ({ app, page }) => {
  await app.set({ data_parallel: 8 });
  await app.view("Trade-offs");
  await expect(readout(page)).toContainText("Recompute every layer, at 32,768 tokens. Fits");
  await chart(page).press("ArrowLeft");
  await expect(readout(page)).toContainText("all but attention, at 32,768 tokens. Too large for this layout");
  await expect(app.input("policy")).toHaveValue("full");
  await chart(page).press("Enter");
  await expect(app.input("policy")).toHaveValue("keep-attention");
});

test("after a click redraws a chart, the readout is of the point that was clicked", async ({ app, page }) => {
  await app.set({ data_parallel: 8 });
  await app.chart("Memory by length");
  await page.mouse.click(...(await placeOf(page, "every layer, at 262,144 tokens")));
  await expect(app.input("sequence_length")).toHaveValue("262144");
  await app.settled();
  await expect(chart(page)).toContainText("512k");
  await expect(readout(page)).toContainText("every layer, at 262,144 tokens. Does not fit");
});

test.describe(() => {
  test.use({ hasTouch: true });

  test("a first tap reads a point, and a second adopts it", async ({ app, page }) => {
    await app.chart("Tax by length");
    const place = await placeOf(page, "the MLP, at 4,096 tokens");
    await page.touchscreen.tap(...place);
    await expect(readout(page)).toContainText("the MLP, at 4,096 tokens");
    await expect(app.input("sequence_length")).toHaveValue("32768");
    await page.touchscreen.tap(...place);
    await expect(app.input("sequence_length")).toHaveValue("4096");
  });
});

test("a point's length is one that the layout and the trainer take", async ({ app, page }) => {
  await app.set({ sequence_length: "48k", gpus: 6, context_parallel: 3 });
  await app.chart("Memory by length");
  await page.mouse.click(...(await placeOf(page, "every layer, at 65,538 tokens")));
  await expect(app.input("sequence_length")).toHaveValue("65538");
  await expect(app.figure("peak_bytes")).toBeVisible();
});

test("no label of a chart covers another, or leaves it", async ({ app, page }) => {
  test.slow();
  const faults = () => {
    const frame = document.querySelector(".chart svg").getBoundingClientRect();
    const labels = [...document.querySelectorAll(".chart text")].map((text) => [
      text.textContent,
      text.getBoundingClientRect(),
    ]);
    const covers = (a, b) =>
      a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return labels.flatMap(([text, box], index) => [
      ...labels.slice(0, index).flatMap(([other, earlier]) => (covers(box, earlier) ? [`${text} on ${other}`] : [])),
      ...(box.left < frame.left - 4 || box.right > frame.right + 4 ? [`${text} outside`] : []),
    ]);
  };
  for (const width of [1280, 360]) {
    await page.setViewportSize({ width, height: 720 });
    for (const scenario of ["trainer-32k", "llama-8k", "lora", "million-tokens", "korthikanti-175b"]) {
      await app.explore(`scenarios/${scenario}.json`);
      for (const view of ["Memory against tax", "Memory by length", "Through a step"]) {
        await app.chart(view);
        expect(await page.evaluate(faults), `${view} of ${scenario} at ${width}`).toEqual([]);
      }
    }
  }
});

test("a saved chart is named for what it shows, and stands alone", async ({ app, page }) => {
  await app.view("Trade-offs");
  const [download] = await Promise.all([page.waitForEvent("download"), app.click("Download SVG")]);
  expect(download.suggestedFilename()).toBe("peak-against-tax-llama-3.1-8b.svg");
  const text = readFileSync(await download.path(), "utf8");
  expect(text).not.toMatch(/var\(|=""/);
  const shown = await page.evaluate(
    (svg) => new DOMParser().parseFromString(svg, "image/svg+xml").querySelector("g").textContent,
    text,
  );
  expect(shown).toMatch(/Peak against tax\s+llama-3.1-8b training at 32,768 tokens on 8 × h100-sxm/);
});

test("the accuracy page is one screen, with the cases and the measuring script to download", async ({ app, page }) => {
  await app.click("How accurate are they?");
  await expect(app.row("Real GPUs")).toContainText("86");
  await expect(page.getByText("Measure your own run")).toBeInViewport({ ratio: 1 });
  await chart(page).press("ArrowRight");
  await expect(readout(page)).toContainText(/: −[0-9.]+ % in peak_bytes/);
  const counts = await page.locator('td[data-label="Cases"]').allInnerTexts();
  const lines = (await app.download("Download the cases")).trim().split("\n");
  expect(lines.length - 1).toBe(counts.reduce((sum, count) => sum + Number(count.replace(",", "")), 0));
  await app.unfold("Measure your own run");
  expect(await app.download("Download measure.py")).toContain("# /// script");
});

test("a chart has only the policies that the trainer can run", async ({ app, page }) => {
  await app.view("Trade-offs");
  await expect(chart(page)).toContainText("Only the MLP");
  await app.set({ trainer: "axolotl" });
  await app.settled();
  await expect(chart(page)).not.toContainText("Only the MLP");
});
