/** Scenarios, the planner and the charts. */

import { command, expect, fixture, test } from "../support/app.mjs";

const CONFIG = {
  model_type: "qwen2",
  hidden_size: 2048,
  intermediate_size: 11008,
  num_hidden_layers: 36,
  num_attention_heads: 16,
  num_key_value_heads: 2,
  vocab_size: 151936,
};
const TOO_LARGE = ["Qwen3-8B at a million tokens"];
const estimate = (scenario) => JSON.parse(command(["estimate", "-", "--json"], JSON.stringify(scenario)));
const expectPeak = (app, scenario) =>
  expect(app.figure("peak_bytes")).toHaveAttribute("data-value", String(estimate(scenario).memory.peak_bytes));

test("one drop of a config.json gives a recommended policy", async ({ app }) => {
  await app.drop(["config.json", JSON.stringify(CONFIG)]);
  await expect(app.answer).toContainText("Cheapest that fits:");
  await expectPeak(app, { ...JSON.parse(fixture("scenarios/llama-8k.json")), model: CONFIG });
});

test("an imported scenario shows its inputs and the exact peak, and asks for a limit", async ({ app }) => {
  await app.import("scenarios/fsdp-32k.json");
  await expect(app.input("data_parallel")).toHaveValue("8");
  await expect(app.input("data_parallel")).toBeVisible();
  await expectPeak(app, JSON.parse(fixture("scenarios/fsdp-32k.json")));
  await app.expectStatus("invalid");
  await app.type("max_allowed_flop_tax_percent", "40");
  await app.expectStatus("review");
  await expect(app.row("full")).toContainText("over limit");
});

test("a length takes 32k, is shown back in full, and has a slider that moves the verdict", async ({ app, page }) => {
  await app.click("Explore");
  await app.type("sequence_length", "32k");
  await expect(app.input("sequence_length")).toHaveValue("32k");
  await app.input("sequence_length").blur();
  await expect(app.input("sequence_length")).toHaveValue("32768");
  await app.expectStatus("review");
  await page.getByRole("slider").press("Home");
  await expect(app.input("sequence_length")).toHaveValue("1024");
  await page.getByLabel("Show memory in").selectOption("GB");
  await expect(app.figure("peak_bytes")).toHaveText(/ GB$/);
});

test("a row, a chart's point and the plan are each adopted with one click", async ({ app, page }) => {
  await app.click("Explore");
  await app.row("mlp").click();
  await expect(app.input("policy")).toHaveValue("mlp");
  const chart = page.getByRole("application", { name: "Peak against tax" });
  await chart.press("ArrowRight");
  await chart.press("ArrowRight");
  await expect(page.locator(".readout").first()).toContainText(
    "core-attention on every layer, with the chunked loss: peak",
  );
  await chart.press("Enter");
  await expect(app.input("policy")).toHaveValue("core-attention");
  const lengths = page.getByRole("application", { name: "Tax against context length" });
  const { width, height } = await lengths.boundingBox();
  await lengths.click({ position: { x: 0.75 * width, y: 0.1 * height } });
  await expect(app.input("sequence_length")).toHaveValue("262144");
  await app.click("Undo");
  await app.click("Use this plan");
  await expect(app.input("policy")).toHaveValue("per-layer mix");
  await expect(app.button("In use")).toBeVisible();
  expect(await app.download("Download SVG of Peak against tax")).toMatch(/^<svg .*xmlns=.*usable VRAM/s);
});

test("imported figures stay until one click overwrites them", async ({ app }) => {
  await app.import("pass/llama-4k-keep-attention.json");
  const traced = await app.input("forward_flops_tflops").inputValue();
  await app.click("Explore");
  await app.type("sequence_length", "2k");
  await app.expectStatus("review");
  expect(String(JSON.parse(await app.exported()).forward_flops_tflops)).toBe(traced);
  await app.click("Write these figures into the record");
  const record = JSON.parse(await app.exported());
  expect([record.basis, record.scenario.sequence_length]).toEqual(["estimated", 2048]);
  expect(record.forward_flops_tflops).toBeLessThan(traced / 2);
  await app.expectStatus("pass");
});

test("dimensions can be edited, and an unknown family is taken only by choice", async ({ app, page }) => {
  await app.click("Explore");
  await app.drop(["config.json", JSON.stringify({ ...CONFIG, model_type: "novel" })]);
  await expect(page.locator(".problems")).toContainText('model_type "novel" is not supported');
  await expect(app.answer).toBeHidden();
  await app.set({ treat_as: "llama" });
  await expect(page.locator(".advice")).toContainText("treated as llama");
  await app.unfold("The model's dimensions");
  await app.type("model.num_hidden_layers", "12");
  const model = { ...CONFIG, model_type: "llama", num_hidden_layers: 12 };
  await expectPeak(app, { ...JSON.parse(fixture("scenarios/llama-8k.json")), model });
});

test("a layout that does not divide is refused with one that does", async ({ app, page }) => {
  await app.import("scenarios/fsdp-32k.json");
  await app.type("tensor_parallel", "7");
  await page.getByRole("button", { name: "Use 8" }).first().click();
  await expect(app.input("tensor_parallel")).toHaveValue("8");
});

test("Korthikanti's 70 % saving under eager attention vanishes under flash", async ({ app, page }) => {
  await page.getByLabel("Examples").selectOption({ label: "Korthikanti et al.: 175B" });
  const savedShare = async () =>
    (await app.value("saved_bytes")) / ((await app.value("saved_bytes")) + (await app.value("held_bytes")));
  await expect.poll(savedShare).toBeCloseTo(0.7, 1);
  await expect(page.getByRole("row", { name: /0 \(fullest\)/ })).toBeVisible();
  await expect(page.locator(".present")).toContainText("Published formula");
  await app.set({ attention: "flash" });
  await expect.poll(savedShare).toBeLessThan(0.001);
});

test("the accuracy page lists every case, and serves the measuring script", async ({ app, page }) => {
  await app.click("Accuracy");
  await app.unfold("All 79 cases");
  await expect(page.getByRole("table", { name: "Runs on an H100" }).locator("tbody tr")).toHaveCount(79);
  expect(await app.download("Download measure.py")).toContain("# /// script");
});

test("every example can be explored, and the working lists the kept tensors", async ({ app, page }) => {
  await app.click("Explore");
  await app.unfold("Where the numbers come from");
  await expect(page.getByRole("row", { name: /attention's output/ })).toContainText("1 × 8,192 × 4,096");
  const examples = await page.getByLabel("Examples").locator("option").count();
  for (let index = 1; index < examples; index++) {
    const label = await page.getByLabel("Examples").locator("option").nth(index).textContent();
    await page.getByLabel("Examples").selectOption({ index });
    await app.click("Explore");
    await expect(app.answer).toContainText(
      TOO_LARGE.includes(label) ? /^Nothing fits\./ : /^(Cheapest|Fastest) that fits:/,
    );
  }
});
