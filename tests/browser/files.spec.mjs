/** A trainer's own files and its error, pasted into the page. */

import { readFileSync } from "node:fs";
import { command, expect, fixture, inFreshProfile, test } from "../support/app.mjs";

const CONFIG = fixture("trainers/axolotl.yaml");
const ERROR = fixture("errors/logits.log");
const chips = (page) => page.getByRole("list", { name: "Your files" }).locator("code");
const source = (page, key) => page.locator(`[data-source="${key}"]`);
const question = (page, key) => page.locator(`[data-question="${key}"]`);
const estimate = (text, ...flags) => JSON.parse(command(["estimate", "-", "--json", ...flags], text));

/** Through the clipboard and the keyboard, as a person does it. */
async function pasteIntoBox(app, text) {
  await app.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await app.page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await app.input("paste").press("Control+V");
}

test("a config and its error give the tensor, and fixed files that the command finds to fit", async ({ app, page }) => {
  await expect(app.input("paste")).toBeInViewport({ ratio: 1 });
  for (const text of [CONFIG, ERROR]) await pasteIntoBox(app, text);
  await expect(chips(page)).toHaveText(["axolotl.yaml", "error"]);
  await expect(app.input("paste")).toHaveValue("");
  await app.settled();
  expect(await app.value("peak_bytes")).toBe(estimate(CONFIG, "--gpu", "a100-40").memory.peak_bytes);
  await expect(app.answer).toContainText("Does not fit");
  await expect(app.headline).toContainText("The 18.55 GiB that failed match the fp32 logits");
  await expect(page.locator("[data-diff]").first()).toBeInViewport({ ratio: 1 });

  const offers = await app.options.filter({ has: page.getByRole("button") }).all();
  expect(offers.length).toBeGreaterThan(1);
  for (const offer of offers) {
    await offer.getByRole("radio").check();
    const fixed = await app.copied(app.typed.getByRole("button", { name: /^Copy the new file/ }));
    await app.click("Dismiss");
    expect(estimate(fixed, "--gpu", "a100-40").fit).toBe("fits");
    expect(fixed).toContain("# as many as seemed to fit");
    const added = await app.typed.locator("[data-diff] .added").allTextContents();
    expect(added.length).toBeGreaterThan(0);
    for (const line of added) expect(fixed).toContain(line.slice(1));
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      app.typed.getByRole("button", { name: /^Download/ }).click(),
    ]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual([
      "axolotl.yaml",
      fixed,
    ]);
  }
});

test("an error alone is explained, and the config may follow it or go again", async ({ app, page }) => {
  await app.paste(ERROR);
  await expect(app.answer).toHaveText("PyTorch could not allocate 18.55 GiB");
  await expect(app.headline).toContainText("The run is too large");
  await expect(question(page, "model")).toBeVisible();
  await app.drop(["qlora.yml", CONFIG]);
  await expect(app.headline).toContainText("fp32 logits");
  await app.click("Remove error");
  await expect(chips(page)).toHaveText(["qlora.yml"]);
  await expect(question(page, "gpu")).toContainText("Which GPU is it?");
});

test("inputs show what set them, and an edit becomes a diff of the file", async ({ app, page }) => {
  for (const text of [CONFIG, ERROR]) await app.paste(text);
  await expect(source(page, "model")).toHaveText("line 2");
  await expect(source(page, "gpu")).toHaveText("from the error");
  await app.set({ micro_batch: 2 });
  await expect(app.answer).toContainText("Fits:");
  await app.settled();
  await expect(app.panel.locator("[data-diff]")).toContainText("+micro_batch_size: 2");
  await app.click("Revert to the file: Micro-batch");
  await expect(app.input("micro_batch")).toHaveValue("16");
  await expect(source(page, "micro_batch")).toHaveText("line 15");
});

test("what is missing is asked beside the field that answers it", async ({ app, page }) => {
  const config = CONFIG.replace("Qwen/Qwen3-8B", "./my-model");
  await app.choose(["ds.json", fixture("trainers/deepspeed.json")], ["run.yml", config]);
  await expect(app.answer).toHaveText("A few things are missing");
  await app.click("Answer under GPUs");
  await expect(app.input("gpus")).toBeFocused();
  await expect(app.input("gpus")).toHaveAccessibleDescription(/On how many GPUs/);
  await app.set({ gpus: 4, model: "qwen3-8b" });
  await expect(app.figure("peak_bytes")).toBeVisible();
  await expect(question(page, "gpus")).toHaveCount(0);
});

test("the page reads every trainer's file as the command does", async ({ app }) => {
  for (const name of ["axolotl.yaml", "llama-factory.yaml", "trl.yaml", "vllm.txt", "megatron.txt"]) {
    const text = fixture(`trainers/${name}`).replace(/^deepspeed:.*$/m, "");
    await app.choose([name, text]);
    await expect(chips(app.page)).toHaveText([name]);
    await app.set({ gpus: 8 });
    await expect.poll(() => app.value("peak_bytes"), name).toBe(estimate(text, "--gpus", "8").memory.peak_bytes);
  }
});

test("text that cannot be read stays in the box, to be corrected", async ({ app, page }) => {
  await pasteIntoBox(app, "vlm serve Qwen/Qwen3-8B");
  await expect(app.refusal).toContainText("Pasted text was not opened");
  await page.reload();
  await app.input("paste").press("Home");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.type("l");
  await app.click("Read this text");
  await expect(app.input("trainer")).toHaveValue("vllm");
});

test("files outlast a reload, and a link or storage has no token, and a link no text", async ({
  app,
  page,
  browser,
}) => {
  await app.paste(`${CONFIG}hub_token: hf_syntheticTOKEN0123456789\n`);
  await app.paste(ERROR);
  const link = await app.copied("Copy link");
  await page.reload();
  await expect(chips(page)).toHaveText(["axolotl.yaml", "error"]);
  const kept = await page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }, history.state]));
  expect([kept.includes("data.jsonl"), kept.includes("syntheticTOKEN")]).toEqual([true, false]);
  expect(command(["read-link", link])).not.toMatch(/data\.jsonl|syntheticTOKEN/);
  const other = await inFreshProfile(browser, link);
  await expect(other.headline).toContainText("fp32 logits");
  expect(await other.value("peak_bytes")).toBe(await app.value("peak_bytes"));
});

test("a notebook is read, and its fix comes back as a cell", async ({ app, page }) => {
  const notebook = fixture("trainers/notebook.ipynb");
  await app.drop(["qlora.ipynb", notebook]);
  await app.set({ gpu: "rtx-4090" });
  await app.settled();
  expect(await app.value("peak_bytes")).toBe(estimate(notebook, "--gpu", "rtx-4090").memory.peak_bytes);
  await expect(source(page, "sequence_length")).toHaveText("cell 4, line 5");
  const cell = await app.copied(app.typed.getByRole("button", { name: /^Copy the new cell/ }).first());
  const fixed = JSON.parse(notebook);
  fixed.cells[3].source = cell;
  expect(estimate(JSON.stringify(fixed), "--gpu", "rtx-4090").memory.peak_bytes).toBeLessThan(23 * 2 ** 30);
});

test("a whole report is one paste, and an unknown model's nearest names are one click", async ({ app }) => {
  await app.paste(fixture("errors/report.md").replace("meta-llama/Llama-3.2-1B", "someone/Llama-3.2-2B"));
  await expect(app.input("gpu.vram_gib")).toHaveCount(0);
  await app.click("Use Llama 3.2 1B");
  await expect(app.headline).toContainText("fp32 logits");
  await expect(app.input("gpu")).toHaveValue("rtx-4090");
});

test("another GPU is given by its figures", async ({ app }) => {
  await app.input("gpu").selectOption({ label: "Other GPU…" });
  await app.set({ "gpu.vram_gib": 4 });
  await expect(app.answer).toContainText("Does not fit");
  await app.input("gpu").selectOption({ label: "H200" });
  await expect(app.input("gpu.vram_gib")).toHaveCount(0);
});
