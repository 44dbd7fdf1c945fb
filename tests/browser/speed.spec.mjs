/** Time, cost, and the layout that follows the number of GPUs. */

import { command, expect, test } from "../support/app.mjs";

const LARGE = {
  model: "llama-3.1-70b",
  trainer: "megatron",
  sequence_length: "8k",
  gpus: 64,
  global_batch_tokens: "4M",
};
const answer = (verb, scenario) => JSON.parse(command([verb, "-", "--json"], JSON.stringify(scenario)));
const onScreen = async (app) => {
  await app.settled();
  return JSON.parse(await app.exported()).scenario;
};
const gpusOf = (run) =>
  ["data", "tensor", "context", "pipeline"].reduce((gpus, kind) => gpus * (run[`${kind}_parallel`] ?? 1), 1);

test.beforeEach(({ app }) => app.explore("scenarios/trainer-32k.json"));

test("the layout follows the GPUs and the length until a size is set, and can be handed back", async ({
  app,
  page,
}) => {
  const fold = page.locator("summary", { hasText: "All settings" });
  await app.set({ trainer: "torchtitan", gpus: 16, sequence_length: "384k" });
  await app.settled();
  await expect(app.answer).toContainText("Fits:");
  await expect(fold).toContainText(/automatic.*(context|tensor)/);
  expect(gpusOf(await onScreen(app))).toBe(16);

  await app.set({ tensor_parallel: 1, context_parallel: 1, data_parallel: 16, sequence_length: "256k" });
  await app.settled();
  await expect(fold).toContainText("partly automatic: data 16");
  await expect(app.answer).toContainText("Does not fit");

  await app.click("Choose the layout for me");
  await expect(app.answer).toContainText("Fits:");
  await app.click("Undo");
  await expect(app.answer).toContainText("Does not fit");
});

test("the layouts are the command's, and one that is chosen stays", async ({ app, page }) => {
  await app.set(LARGE);
  await app.view("Hardware and cost");
  const { layouts } = answer("plan", LARGE);
  const rows = page.locator(".panel-answer tbody tr");
  await expect(rows).toContainText(
    layouts.map(({ label }) => label),
    { ignoreCase: true },
  );
  await expect(app.panel).toContainText(/The first layout is [\d.]+ % faster than the second, mostly because of/);
  expect(await app.panel.evaluate((panel) => panel.scrollWidth - panel.clientWidth)).toBe(0);

  await rows.nth(2).getByRole("button").click();
  await expect(rows.nth(2)).toContainText("in use");
  expect(await app.value("peak_bytes")).toBe(layouts[2].estimate.memory.peak_bytes);
  await expect(page.locator("summary", { hasText: "All settings" })).not.toContainText("automatic");
});

test("plans are the fastest and keep a margin, and both can be changed", async ({ app }) => {
  const headroom = async (words) => {
    await app.settled();
    await app.use(words);
    return answer("estimate", await onScreen(app)).memory.headroom_bytes / 2 ** 30;
  };
  expect(await headroom("faster")).toBeGreaterThan(0.075 * 79.18);
  await app.set({ margin_percent: 0, minimise: "flops" });
  expect(await headroom("needs code")).toBeLessThan(2);
});

test("a price gives a cost, and a rate shows its source and can be changed", async ({ app, page }) => {
  await app.set({ price_per_gpu_hour: 2.5 });
  await app.view("How it is worked out");
  const { speed } = answer("estimate", await onScreen(app));
  const cost = await app.panel.getByRole("row", { name: /^Cost/ }).getByRole("cell").nth(1).textContent();
  expect(Math.abs(Number(cost) / speed.cost_per_billion_tokens - 1)).toBeLessThan(0.05);
  await app.unfold("Where the time goes");
  await expect(app.row("link_gb_per_s")).toContainText(/Measured: .*335/);
  await expect(page.locator(".text-input", { has: app.input("link_gb_per_s") })).toContainText("335");

  await app.set({ link_gb_per_s: 1 });
  await expect(app.row("link_gb_per_s")).toContainText("Your link_gb_per_s");
  await expect(
    app.panel
      .getByRole("table", { name: /^Where the time goes/ })
      .locator("tbody tr")
      .first(),
  ).toContainText("Data-parallel communication");
});

test("another GPU's row opens the run on that GPU, with the plan that fits there", async ({ app }) => {
  await app.set({ data_parallel: 8 });
  await app.view("Hardware and cost");
  await expect(app.panel).toContainText(/T4.*No plan fits/);
  await app.panel.getByRole("button", { name: /^Show all/ }).click();
  await app.click("Use: 8 × L40S");
  await expect(app.input("gpu")).toHaveValue("l40s");
  await expect(app.answer).toContainText("Fits:");
});

test("a missed latency budget has fixes that meet it", async ({ app }) => {
  const served = { model: "llama-3.1-70b", mode: "prefill", trainer: "vllm", sequence_length: "100k" };
  await app.explore({ ...served, tensor_parallel: 4, latency_budget_ms: 10_000 });
  await expect(app.headline).toContainText("over your 10.0 s");
  await app.use(/the fewest/);
  expect(answer("estimate", await onScreen(app)).speed.within_latency_budget).toBe(true);
});
