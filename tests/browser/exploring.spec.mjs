/** The headline, the inputs and the options. */

import { command, expect, fixture, inFreshProfile, test } from "../support/app.mjs";

const CONFIG = {
  model_type: "qwen2",
  hidden_size: 2048,
  intermediate_size: 11008,
  num_hidden_layers: 36,
  num_attention_heads: 16,
  num_key_value_heads: 2,
  vocab_size: 151936,
};
const START = JSON.parse(fixture("scenarios/trainer-32k.json"));
const FSDP = { ...START, data_parallel: 8 };
const estimate = (scenario) => JSON.parse(command(["estimate", "-", "--json"], JSON.stringify(scenario)));
const expectPeak = (app, scenario) =>
  expect(app.figure("peak_bytes")).toHaveAttribute("data-value", String(estimate(scenario).memory.peak_bytes));

test.beforeEach(({ app }) => app.explore("scenarios/trainer-32k.json"));

test("memory is in one unit, and there is no verdict and no limit", async ({ app, page }) => {
  await expectPeak(app, START);
  await expect(app.verdict).toHaveCount(0);
  await expect(page.locator(".results")).not.toContainText(/% limit|your limit|compliance|\d [MG]B|MiB/);
  await app.showMemoryIn("GB");
  await app.explore("scenarios/million-tokens.json");
  for (const view of ["Trade-offs", "What to change", "How it is worked out"]) {
    await app.view(view);
    await expect(page.locator(".results")).not.toContainText(/[GM]iB/);
  }
});

test("a figure opens to its meaning and its formula, and the working has the peak's tensors", async ({ app }) => {
  await app.set({ data_parallel: 8 });
  await app.figure("flop_tax").click();
  await expect(app.headline).toContainText(/share of the forward pass.*100 × recomputed [\d.,]+ TFLOP \/ forward/s);
  await app.view("How it is worked out");
  await app.unfold("The tensors at the peak");
  // 32 layer inputs of 32,768 × 4,096 × 2 bytes.
  await expect(app.panel).toContainText(/input\s*1 × 32,768 × 4,096\s*16-bit\s*32\s*8\.00/);
});

test("a setting is found by a search", async ({ app, page }) => {
  await app.unfold("All settings");
  await page.getByLabel("Search the settings").fill("grad accum");
  await expect(app.input("gradient_accumulation")).toBeVisible();
  await expect(app.input("loss")).toHaveCount(0);
  await page.getByLabel("Search the settings").fill("xyzzy");
  await expect(page.getByText("No setting has those words.")).toBeVisible();
});

test("a run that does not fit overflows the bar, and names its largest tensor and a fix", async ({ app, page }) => {
  await app.set({ data_parallel: 8, sequence_length: "64k" });
  await expect(app.answer).toContainText("Does not fit");
  await expect(app.headline).toContainText("31.3 GiB (1 × 65,536 × 128,256, fp32)");
  const [segments, capacity] = await Promise.all(
    [".segments", ".capacity"].map((part) => page.locator(part).boundingBox()),
  );
  expect(segments.width).toBeGreaterThan(1.4 * capacity.width);
  await app.use();
  await expect(app.answer).toContainText("Fits:");
  await expect(app.panel).toContainText("To go further");
});

test("the model list is searched by words, and the arrow keys choose nothing", async ({ app, page }) => {
  await app.input("model").click();
  await page.keyboard.type("a3b qwen");
  const matches = ["Qwen3 30B-A3B", "Qwen3-Next 80B-A3B", "Qwen3-VL 30B-A3B", "Qwen3.5 35B-A3B", /config\.json/];
  await expect(page.getByRole("listbox").getByRole("option")).toHaveText(matches);
  for (const key of ["ArrowDown", "ArrowUp"]) await page.keyboard.press(key);
  await expectPeak(app, START);
  await page.keyboard.press("Enter");
  await expectPeak(app, { ...START, model: "qwen3-30b-a3b" });
  await app.input("model").fill("meta-llama/Llama-3.2-1B");
  await app.input("model").blur();
  await expect(app.input("model")).toHaveValue("Llama 3.2 1B");
});

test("a quantised checkpoint is counted as it is published, and LoRA on it is not QLoRA", async ({ app, page }) => {
  await app.drop(["config.json", JSON.stringify({ ...CONFIG, quantization_config: { quant_method: "awq", bits: 4 } })]);
  await app.set({ method: "lora" });
  await expect(page.getByRole("radio", { name: "LoRA", exact: true })).toBeChecked();
  await app.set({ mode: "prefill" });
  await app.view("How it is worked out");
  await expect(app.panel).toContainText("int4");
});

test("one drop of a config.json gives a named model and its plans", async ({ app }) => {
  await app.drop(["config.json", JSON.stringify(CONFIG)]);
  await expect(app.input("model")).toHaveValue("qwen2 (your config)");
  await expectPeak(app, { ...START, model: CONFIG });
  await expect(app.option()).toBeVisible();
});

test("an imported scenario shows its inputs, and a limit only once it is set", async ({ app }) => {
  await app.explore("scenarios/fsdp-32k.json");
  await expect(app.input("data_parallel")).toHaveValue("8");
  await expect(app.input("data_parallel")).toBeVisible();
  await expectPeak(app, JSON.parse(fixture("scenarios/fsdp-32k.json")));
  await app.set({ max_allowed_flop_tax_percent: 40, policy: "full" });
  await expect(app.headline).toContainText("over your 40 % limit");
  await app.view("Trade-offs");
  await expect(app.row("full")).toContainText("over your limit");
  await expect(app.row("mlp")).not.toContainText("over your limit");
});

test("one click leads from a scenario to its record, and one back", async ({ app }) => {
  const tax = await app.value("flop_tax");
  await app.click("Audit this run");
  await expect(app.answer).toHaveText('Incomplete: fill in "Tax limit"');
  await expect(app.input("max_allowed_flop_tax_percent")).toBeFocused();
  expect(await app.value("flop_tax")).toBeCloseTo(tax, 1);
  await app.click("Explore the scenario");
  await expectPeak(app, START);
});

test("a length takes 48k, and is shown back in full", async ({ app, page }) => {
  await app.type("sequence_length", "48k");
  await expect(app.input("sequence_length")).toHaveValue("48k");
  await expect(page.getByText("49,152", { exact: true })).toBeVisible();
  await app.input("sequence_length").blur();
  await expect(app.input("sequence_length")).toHaveValue("49152");
});

test("typing a number of GPUs through 1 keeps the sharding", async ({ app }) => {
  await app.set({ zero_stage: 2, gpus: 16 });
  await expect(app.input("data_parallel")).toHaveValue("16");
  await expect(app.input("zero_stage")).toHaveValue("2");
});

test("a row is adopted with one click, for every layer", async ({ app, page }) => {
  await app.set({ every_n_layers: 2 });
  await expect(page.locator("summary", { hasText: "All settings" })).toContainText("1 default changed");
  await app.set({ policy: "attention" });
  await expect(app.input("every_n_layers")).toHaveValue("1");
  await app.view("Trade-offs");
  await app.row("mlp").getByRole("button").click();
  await expectPeak(app, { ...START, policy: "mlp" });
});

test("prefill has none of training's fields, and training gets its own back", async ({ app }) => {
  await app.set({ data_parallel: 8, method: "qlora", mode: "prefill" });
  for (const name of ["policy", "loss", "lora_rank", "optimizer", "zero_stage"])
    await expect(app.input(name)).toHaveCount(0);
  await app.set({ mode: "training" });
  await expectPeak(app, { ...FSDP, lora_rank: 16, weight_dtype: "nf4" });
});

test("exploring a record's scenario leaves the record as it is", async ({ app }) => {
  await app.import("pass/llama-4k-keep-attention.json");
  await app.click("Explore the scenario");
  await app.type("sequence_length", "2k");
  const record = JSON.parse(await app.exported());
  expect([record.basis, record.scenario.sequence_length]).toEqual(["estimated", 2048]);
  await app.click("Audit");
  await app.expectStatus("pass");
  expect(await app.exported()).toBe(fixture("pass/llama-4k-keep-attention.json"));
});

test("dimensions can be edited, and an unknown family is taken only by choice", async ({ app }) => {
  await app.drop(["config.json", JSON.stringify({ ...CONFIG, model_type: "novel" })]);
  await expect(app.headline).toContainText('model_type "novel" is not supported');
  await expect(app.input("treat_as")).toBeVisible();
  await app.set({ treat_as: "llama" });
  await expect(app.headline).toContainText("treated as llama");
  await app.reveal("max_allowed_flop_tax_percent");
  await app.type("model.num_hidden_layers", "12");
  await expectPeak(app, { ...START, model: { ...CONFIG, model_type: "llama", num_hidden_layers: 12 } });
});

test("a layout that does not divide is refused with one that does, and the old results are marked", async ({
  app,
  page,
}) => {
  await app.settled();
  await app.type("tensor_parallel", "7");
  await expect(app.panel).toContainText("For the last valid inputs");
  await expect(app.option().getByRole("button")).toBeDisabled();
  await page.getByRole("button", { name: "Use 8" }).first().click();
  await expect(app.input("tensor_parallel")).toHaveValue("8");
  await expect(app.input("tensor_parallel")).toBeFocused();
});

test("the headline does not wait for the plans, which are marked until they come", async ({ app, page }) => {
  await app.set({ data_parallel: 8 });
  await app.settled();
  // No request reaches a worker until the test lets it.
  await page.evaluate(() => {
    const [post, held] = [Worker.prototype.postMessage, []];
    Worker.prototype.postMessage = function (message) {
      held.push(() => post.call(this, message));
    };
    window.release = () => {
      Worker.prototype.postMessage = post;
      for (const send of held) send();
    };
  });
  await app.set({ sequence_length: "64k" });
  await expectPeak(app, { ...FSDP, sequence_length: 65536 });
  await expect(app.panel.getByText("Updating…")).toBeVisible();
  await expect(app.option().getByRole("button")).toBeDisabled();
  await page.evaluate(() => window.release());
  await app.settled();
  const { best } = JSON.parse(command(["plan", "-", "--json"], JSON.stringify({ ...FSDP, sequence_length: 65536 })));
  await expect(app.option(`${(best.estimate.memory.peak_bytes / 2 ** 30).toFixed(1)} GiB`)).toBeVisible();
});

test("Korthikanti's 70 % saving under eager attention vanishes under flash", async ({ app, page }) => {
  const scenario = JSON.parse(fixture("scenarios/korthikanti-175b.json"));
  const baseline = estimate({ ...scenario, policy: "none" }).memory.held_bytes;
  await app.example("Korthikanti et al.: 175B");
  const saved = async () => (JSON.parse(await app.exported()).activation_memory_saved_gb * 1e9) / baseline;
  await expect.poll(saved).toBeCloseTo(0.7, 1);
  await app.view("How it is worked out");
  await expect(page.getByRole("row", { name: /0 \(fullest\)/ })).toBeVisible();
  await expect(app.panel).toContainText("Published formula");
  await app.set({ attention: "flash" });
  await expect.poll(saved).toBeLessThan(0.001);
});

test("every example can be explored, and the working lists the kept tensors", async ({ app, page }) => {
  await app.explore("scenarios/llama-8k.json");
  await app.view("How it is worked out");
  await app.unfold("every kept tensor");
  await expect(page.getByRole("row", { name: /attention's output/ })).toContainText("1 × 8,192 × 4,096");
  await app.view("What to change");
  await app.click("Open");
  const examples = (await page.getByRole("menuitem").allTextContents()).slice(2);
  expect(examples).toHaveLength(16);
  await page.keyboard.press("Escape");
  for (const name of examples) {
    await app.example(name);
    await app.click("Explore");
    await app.settled();
    await expect(app.option(), name).toBeVisible();
  }
});

test("after each edit, the answer and every tab read as they do when the page is opened anew", async ({
  app,
  page,
}) => {
  await app.open();
  await app.explore({
    trainer: "unsloth",
    model: "qwen3-14b",
    gpu: "l4",
    lora_rank: 16,
    weight_dtype: "nf4",
    sequence_length: 8192,
  });
  for (const [tab, edit] of [
    ["What to change", { sequence_length: 2048 }],
    ["Trade-offs", { micro_batch: 2 }],
    ["Hardware and cost", { gpu: "a100-40" }],
    ["How it is worked out", { sequence_length: 1024 }],
  ]) {
    await app.view(tab);
    for (const [name, value] of Object.entries(edit)) {
      await (name === "gpu" ? app.input(name).selectOption(value) : app.input(name).fill(String(value)));
    }
    await app.settled();
    const anew = await inFreshProfile(page.context().browser(), await app.link());
    await anew.view(tab);
    for (const part of ["headline", "panel"]) {
      await expect(app[part]).toHaveText(await anew[part].textContent());
    }
    await anew.page.context().close();
  }
});
