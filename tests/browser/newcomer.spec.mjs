/** The opening screen, and what a newcomer does from it. files.spec.mjs has the pasted crash. */

import { command, expect, fixture, inFreshProfile, printedPages, test } from "../support/app.mjs";

const answer = (verb, scenario) => JSON.parse(command([verb, "-", "--json"], JSON.stringify(scenario)));

test("the opening screen has the verdict, the tax and a next step, and few controls", async ({ app, page }) => {
  await app.settled();
  expect(await app.value("peak_bytes")).toBe(
    answer("estimate", JSON.parse(fixture("scenarios/opening.json"))).memory.peak_bytes,
  );
  for (const element of [
    app.answer,
    app.figure("flop_tax"),
    page.locator(".segments"),
    app.input("policy"),
    app.option(),
  ]) {
    await expect(element).toBeInViewport();
  }
  await expect(app.headline).toContainText(/gradient checkpointing/i);
  const controls = page.locator(":is(button, input, select, textarea, summary, a):visible");
  expect(await controls.count()).toBeLessThanOrEqual(35);
});

test("five figures are typed over the example, and two that are swapped are put right", async ({ app }) => {
  await app.click("Audit");
  await app.expectStatus("pass");
  await app.set({
    forward_flops_tflops: 100,
    recompute_flops_tflops: "0.4 PFLOP",
    activation_memory_saved_gb: 30,
    total_vram_gb: "80 GiB",
    max_allowed_flop_tax_percent: "30 %",
  });
  await expect(app.check("recompute-exceeds-forward")).toContainText("may be swapped");
  await app.check("recompute-exceeds-forward").getByRole("button", { name: /^Swap/ }).click();
  await expect(app.figure("flop_tax")).toHaveText("25 %");
  await app.expectStatus("pass");
  expect(JSON.parse(await app.exported()).total_vram_gb).toBeCloseTo(80 * 1.073741824, 3);
});

test("a budget for 2B tokens of Qwen3-32B at 128k is sent on one page", async ({ app, page, browser }) => {
  test.slow();
  await app.set({ model: "qwen3-32b", sequence_length: "128k" });
  await app.view("Hardware and cost");
  await app.set({ training_tokens: "2B", deadline_days: "2 weeks" });
  await expect(page.getByRole("progressbar", { name: "GPU types" })).toBeVisible();
  await expect(page.getByRole("progressbar", { name: "GPU types" })).toBeHidden({ timeout: 90_000 });
  await app.set({ "gpu_prices.h100-sxm": "$2.50", "gpu_prices.h200": 3.5 });
  await expect(page.getByRole("application")).toContainText("H200");
  await page.getByRole("button", { name: /^Use: \d+ × H200$/ }).click();
  await expect(app.answer).toContainText("Fits:");

  const { speed } = answer("estimate", JSON.parse(await app.exported()).scenario);
  expect(speed.total_hours).toBeLessThan(14 * 24);
  await app.click("Report to send");
  await app.settled();
  const report = await app.copied("Copy Markdown");
  expect(report).toContain(Number(speed.total_cost.toPrecision(2)).toLocaleString("en"));
  expect(report).not.toMatch(/invalid/i);
  expect(await printedPages(page)).toBe(1);
  const manager = await inFreshProfile(browser, await app.copied("Copy link"));
  await expect(manager.page.locator("main")).toContainText("2B tokens");
});

test("a price is there again in the next run", async ({ app }) => {
  await app.view("Hardware and cost");
  await app.set({ "gpu_prices.h200": 3.5 });
  await app.page.reload();
  await app.explore({ model: "gpt2", sequence_length: 1024 });
  await app.view("Hardware and cost");
  await expect(app.input("gpu_prices.h200")).toHaveValue("3.5");
});

test("two RTX 4090s serve as many users as the headline says, and no more", async ({ app, page }) => {
  await app.set({ mode: "prefill", gpus: 2, gpu: "rtx-4090" });
  await app.settled();
  const most = await app.value("most_sequences");
  // A user's cache is 8,192 tokens × 32 layers × 2 × 8 heads × 128 values × 2 bytes = 1 GiB, beside 15 GiB of weights.
  expect([most > 20, most < 2 * 24 - 15]).toEqual([true, true]);
  await expect(app.answer).toContainText(`${most} users`);
  await expect(page.locator(".sidebar")).not.toContainText("LoRA");
  for (const [users, verdict] of [
    [most, /^Fits/],
    [most + 5, "Does not fit"],
  ]) {
    await page.getByLabel("Users at once").fill(String(users));
    await app.settled();
    await expect(app.answer).toContainText(verdict);
  }
});

test("on a phone, a claim's verdict is the headline", async ({ app, page }) => {
  await page.setViewportSize({ width: 360, height: 640 });
  await app.click("Audit");
  await app.unfold("Check a claim made in percent");
  await page.getByLabel("Less memory, %").fill("99");
  await page.getByLabel("More FLOPs, %").fill("1");
  await app.click("Check the claim");
  await expect(app.answer.first()).toContainText(/no policy/i);
  await expect(app.answer.first()).toBeInViewport({ ratio: 1 });
});
