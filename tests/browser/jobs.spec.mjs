/** Things that people come to do. Expected figures are from PyTorch traces or from arithmetic shown here. */

import { command, expect, test } from "../support/app.mjs";

const GIB = 2 ** 30;
const USABLE_H100 = (79.18 * 0.96 - 1) * GIB;

test.beforeEach(({ app }) => app.explore("scenarios/llama-8k.json"));

test("fine-tune Llama-3.1-8B at 32k on eight H100s with FSDP", async ({ app, page }) => {
  await app.set({ sequence_length: "32k", loss: "plain", data_parallel: 8, zero_stage: 3 });
  await app.set({ minimise: "flops", margin_percent: 0 });
  await app.view("Trade-offs");
  // Traced: none holds 212.8 GiB and full 24.7.
  await expect(app.row("full")).toContainText((212.8 - 24.7).toFixed(1));
  await expect(app.row("none").getByRole("img")).toHaveAccessibleName("does not fit");
  await app.view("What to change");
  const mix = app.option("all but attention in 15 layers and all but matmuls in 16 layers");
  await expect(mix).toContainText(/chunked loss.*needs code/s);
  await mix.getByRole("button").click();
  // The context and NCCL take 1.75 GiB, and expandable segments lose 1 %.
  expect(await app.value("peak_bytes")).toBeLessThanOrEqual(((79.18 - 1.75) / 1.01) * GIB);
  await app.settled();
  await expect(page.locator("pre").first()).toContainText(/fsdp\.fully_shard/);
  await expect(page.locator("pre").first()).toContainText("layers[0:15]:  # keep-attention");
  await app.set({ trainer: "torchtitan" });
  await expect(await app.ownText()).toContainText("The text below leaves out keep-attention");
  await app.use();
  await app.settled();
  await expect(page.locator("pre").first()).toContainText(
    /activation_checkpoint\.mode full.*data_parallel_shard_degree 8/s,
  );
});

test("selective recomputation saved 2 %: is it broken?", async ({ app }) => {
  await app.set({ sequence_length: "32k", loss: "plain", policy: "core-attention" });
  await app.view("Trade-offs");
  await expect(app.panel).toContainText("Nothing is broken: a fused kernel never stores the scores");
  // Only the log-sum-exp goes: 32 layers × 32 heads × 32,768 tokens × 4 bytes.
  expect(JSON.parse(await app.exported()).activation_memory_saved_gb).toBeCloseTo((32 * 32 * 32768 * 4) / 1e9, 3);
  await app.set({ attention_flops: "dense" });
  await expect(app.figure("flop_tax")).toHaveText("53.4 %");
});

test("LoRA on Qwen3-8B on one A100: how long with each policy and loss?", async ({ app }) => {
  await app.set({ model: "qwen3-8b", gpu: "a100-80", method: "lora" });
  const longest = {};
  for (const loss of ["plain", "chunked"]) {
    await app.set({ loss });
    for (const policy of ["none", "full"]) {
      await app.set({ policy });
      await app.settled();
      const length = await app.value("longest_context_tokens");
      const scenario = { model: "qwen3-8b", gpu: "a100-80", lora_rank: 16, loss, policy };
      const fits = (sequence_length) =>
        JSON.parse(command(["estimate", "-", "--json"], JSON.stringify({ ...scenario, sequence_length }))).fit ===
        "fits";
      // The allocator's loss jumps about, so a length just beyond may fit too.
      expect([fits(length), fits(Math.ceil(1.05 * length))]).toEqual([true, false]);
      longest[`${policy} ${loss}`] = length;
    }
  }
  // The run that was reported to fail had 13k tokens and no checkpointing.
  expect(longest["none plain"]).toBeLessThan(13_000);
  // Under full, a token costs 36 layer inputs, the final norm's 8 bytes a value, and 12 bytes a logit.
  // The margin, the context and the allowance for the native allocator leave this.
  const room = ((79.15 * 0.96 - 0.75) / 1.05) * GIB - 8_190_735_360 * 2 - 43_646_976 * 12;
  expect(longest["full plain"] / (room / (36 * 4096 * 2 + 4096 * 4 + 151936 * 12))).toBeCloseTo(1, 1);
  expect(longest["full chunked"]).toBeGreaterThan(2 * longest["full plain"]);
});

test("Qwen3-8B at a million tokens on one node", async ({ app }) => {
  await app.set({ model: "qwen3-8b", sequence_length: "1M", policy: "full" });
  // 36 layer inputs of 1,048,576 × 4,096 × 2 bytes are 288 GiB.
  await expect(app.answer).toContainText("Does not fit");
  await expect(app.headline).toContainText(/The largest part is the kept activations, 288\.\d GiB/);
  await app.settled();
  await expect(app.option("context parallel 16 with FSDP on 16 GPUs")).toBeVisible();
  await app.use("context parallel 8 with FSDP on 8 GPUs and offload");
  await expect(app.headline).toBeFocused();
  await expect(app.input("gpus")).toHaveValue("8");
  expect(await app.value("peak_bytes")).toBeLessThanOrEqual(USABLE_H100);
  await app.view("How it is worked out");
  await expect(app.row("Host memory")).toContainText("GiB");
  await expect(await app.ownText()).toContainText("cp_size=8");
});

test("serve Qwen3-30B-A3B at 262,144 tokens", async ({ app, page }) => {
  await app.set({ trainer: "vllm", model: "qwen3-30b-a3b", sequence_length: "256k" });
  // 48 layers × 2 × 4 heads × 128 values × 2 bytes a token: 24 GiB, beside 56.9 GiB of weights.
  await expect(app.headline).toContainText("KV cache 24.0");
  await expect(app.answer).toContainText("Does not fit");
  await app.use("fp8");
  await app.view("What to change");
  await expect(page.locator("pre").first()).toContainText(/--max-num-batched-tokens 8192.*--kv-cache-dtype fp8/s);
  // Attention alone is 48 × 2 × 4,096 × 262,144² FLOPs, at 87 % of the kernel's measured 599 TFLOP/s.
  const attention = (48 * 2 * 4096 * 262144 ** 2) / (0.87 * 599e12);
  expect((await app.value("first_token_seconds")) / attention).toBeGreaterThan(1);
  expect((await app.value("first_token_seconds")) / attention).toBeLessThan(1.1);
  await app.set({ latency_budget_ms: "30000", evicted_fraction: "0.5" });
  await expect(app.headline).toContainText("over your 30.0 s");
  await app.view("Trade-offs");
  await expect(app.panel).toContainText("does not help a single prompt fit");
  await app.view("How it is worked out");
  await expect(app.panel).not.toContainText(/(no|without) effect/i);
});

test("a claim of 70 % less memory for 3 % more FLOPs at 128k, against a limit of 20 %", async ({ app, page }) => {
  await app.set({ sequence_length: "128k", policy: "core-attention", loss: "plain", max_allowed_flop_tax_percent: 20 });
  await app.click("Audit this run");
  await app.unfold("Check a claim made in percent");
  await page.getByLabel("Less memory, %").pressSequentially("70");
  await page.getByLabel("More FLOPs, %").pressSequentially("3");
  for (const view of ["Explore", "Audit"]) await app.click(view);
  await app.click("Check the claim");
  await app.expectStatus("review");
  // A step is 1 + 2 forward passes, and half a pass more of attention, which is 69.6 % of the forward pass.
  expect(await app.value("flop_tax")).toBeCloseTo(3 * (3 + 0.5 * 0.696), 1);
  await expect(app.check("flop-tax-over-limit")).toContainText("Pass");
  await expect(app.check("scenario-mismatch")).toContainText("Such savings belong to eager attention");
  await expect(app.check("scenario-mismatch")).toContainText("tax of 69.6 %");
  await expect(page.getByRole("region", { name: "The claim" })).toContainText(/Verdict: (no policy|plausible)/);
  const comment = await app.copied("Copy the review comment");
  const flags = ["--less-memory", "70", "--more-flops", "3", "--format", "markdown", "--unit", "gb"];
  const lines = (text) => text.split("<details>")[0];
  expect(lines(comment)).toBe(lines(command(["claim", "-", ...flags], await app.exported())));
  expect(comment).toMatch(/<details>.*Recompute Tax audit: review.*<\/details>/s);
  await app.click("Report");
  await expect(page.getByText("a tax of 69.6 %, which is over the limit of 20 %")).toBeVisible();
  const report = (await app.copied("Copy Markdown")).replace(/^Record: .*\n\n/m, "");
  expect(report).toBe(command(["check", "-", "--format", "markdown"], await app.exported()));
});

test("a trainer brings its defaults, and the plan stays within its settings", async ({ app, page }) => {
  await app.explore({ model: "llama-3.2-3b", sequence_length: "32k" });
  await app.set({ trainer: "trl" });
  await expect(page.locator('[name="policy"]')).toHaveValue("full");
  await expect(page.locator('[name="loss"]')).toHaveValue("chunked");
  await expect(await app.ownText()).toContainText("trl.SFTTrainer");
  await app.set({ trainer: "axolotl" });
  await expect(page.locator('[name="loss"]')).toHaveValue("plain");
  await app.view("Trade-offs");
  await expect(app.row("mlp")).toContainText("Not available");
  await app.view("What to change");
  await app.use();
  await app.settled();
  expect(await app.value("peak_bytes")).toBeLessThanOrEqual(USABLE_H100);
  await expect(page.locator("pre").first()).toContainText("liger_fused_linear_cross_entropy: true");
  await expect(page.getByText("The text below leaves out")).toHaveCount(0);
});

test("the form has the keys of the mode that a record's trainer brings", async ({ app }) => {
  const scenario = { trainer: "vllm", model: "gpt2", sequence_length: 512 };
  await app.import("served.json", { forward_flops_tflops: 1, scenario });
  await app.click("Explore the scenario");
  await expect(app.page.getByRole("radio", { name: "Serve" })).toBeChecked();
  await app.reveal("chunk_tokens");
  await expect(app.input("chunk_tokens")).toBeVisible();
  await expect(app.input("loss")).toHaveCount(0);
});

test("more than three options wait behind a button", async ({ app }) => {
  await app.set({ model: "qwen3-32b", sequence_length: "8k" });
  await app.settled();
  // And the run as it is.
  await expect(app.options).toHaveCount(3 + 1);
  const more = app.panel.getByRole("button", { name: /^Show \d+ more/ });
  const others = Number((await more.textContent()).match(/\d+/)[0]);
  await more.click();
  await expect(app.options).toHaveCount(3 + 1 + others);
});
