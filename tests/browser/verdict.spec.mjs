/** What stands between a peak and "Fits": the allocator, and what is not counted. */

import { expect, fixture, test } from "../support/app.mjs";

const FRAGMENTING = {
  model: "llama-3.2-3b",
  gpu: "a100-40",
  micro_batch: 2,
  sequence_length: 25000,
  policy: "full",
  loss: "chunked",
  loss_chunk_tokens: 4096,
};

test("a run that only the allocator's gaps keep from fitting is never said to fit", async ({ app, page }) => {
  await app.settled();
  await page.evaluate(() => {
    window.verdicts = [];
    const note = () => window.verdicts.push(document.querySelector(".headline .answer")?.textContent ?? "");
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  await app.paste(JSON.stringify(FRAGMENTING));
  await expect(app.answer).toContainText("Does not fit");
  const peak = await page.locator('[data-figure="peak_bytes"]').textContent();
  const shown = (await page.evaluate(() => window.verdicts)).filter((verdict) => verdict.includes(`${peak} of`));
  expect(shown.length).toBeGreaterThan(0);
  expect(shown.filter((verdict) => verdict.includes("Fits"))).toEqual([]);
  await expect(app.headline).toContainText("expandable_segments:True");
  await expect(app.headline).toContainText(/allocator leaves about [4-7]\.\d/);

  await app.set({ allocator: "expandable" });
  await expect(app.answer).toContainText("Fits");
  await expect(app.headline).not.toContainText("allocator leaves");
});

test("a setting that is not counted makes the verdict unknown, and is named", async ({ app }) => {
  await app.paste(`${fixture("trainers/axolotl.yaml")}peft_use_dora: true\n`);
  await app.set({ micro_batch: 1 });
  await expect(app.answer).toContainText("Unknown: needs at least");
  await expect(app.headline).toContainText("Not counted: DoRA");
  await app.set({ not_counted: "nothing" });
  await expect(app.answer).toContainText("Fits");
});
