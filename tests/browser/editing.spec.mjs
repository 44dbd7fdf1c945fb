/** Typing in a record. */

import { expect, test } from "../support/app.mjs";

test.beforeEach(({ app }) => app.import("pass/synthetic.json"));

test("the tax and the verdict follow each key, and equal passes", async ({ app }) => {
  const recompute = app.input("recompute_flops_tflops");
  await recompute.clear();
  await app.expectStatus("invalid");
  await expect(app.figure("flop_tax")).toHaveText("unknown");
  for (const [key, tax, status] of [
    ["1", "0.2083 %", "pass"],
    ["2", "2.5 %", "pass"],
    ["0", "25 %", "pass"],
    [".", "unknown", "invalid"],
    ["0", "25 %", "pass"],
    ["1", "25.002 %", "review"],
  ]) {
    await recompute.press(key);
    await expect(app.figure("flop_tax")).toHaveText(tax);
    await app.expectStatus(status);
  }
  await expect(recompute).toHaveValue("120.01");
  await expect(app.check("flop-tax-over-limit")).toContainText("recompute at most 120 TFLOP");
});

test("the VRAM bound follows its fields, and the menu offers GPUs", async ({ app, page }) => {
  await app.type("activation_memory_saved_gb", "80.5");
  await expect(app.check("saving-exceeds-vram")).toContainText("80.5 GB > 80 GB");
  await page.getByLabel("Take the memory of a GPU").selectOption({ label: "h100-sxm" });
  await expect(app.input("total_vram_gb")).toHaveValue("85.02");
  await app.expectStatus("pass");
});

test("half-typed text is kept, and one click repairs a decimal comma", async ({ app }) => {
  await app.type("forward_flops_tflops", "1e");
  expect(JSON.parse(await app.exported()).forward_flops_tflops).toBe("1e");
  await app.type("forward_flops_tflops", "480,5");
  await expect(app.input("forward_flops_tflops")).toHaveAttribute("aria-invalid", "true");
  await app.click("Use 480.5");
  await expect(app.input("forward_flops_tflops")).toHaveValue("480.5");
  await app.expectStatus("pass");
});

test("a stated tax does not follow edits, and its finding offers to update it", async ({ app }) => {
  await app.set({ flop_tax: "20", recompute_flops_tflops: "48" });
  await app.expectStatus("review");
  await app.click("Use 10");
  await app.expectStatus("pass");
});

test("other keys are added, edited and removed", async ({ app, page }) => {
  await page.getByLabel("New key").fill("latency_ms");
  await app.click("Add key");
  await app.type("latency_ms", "-3");
  await app.expectStatus("invalid");
  await app.type("latency_ms", "3.50");
  expect(await app.exported()).toContain('"latency_ms": 3.50');
  await app.click("Remove latency_ms");
  expect(await app.exported()).not.toContain("latency_ms");
});

test("the JSON view and the form stay in step, and broken text is not lost", async ({ app, page }) => {
  await app.unfold("JSON");
  await app.type("total_vram_gb", "96");
  await expect(app.input("json")).toHaveValue(/"total_vram_gb": 96/);
  const text = await app.input("json").inputValue();
  await app.input("json").fill(text.replace('"total_vram_gb": 96', '"total_vram_gb": 24,'));
  await app.expectStatus("invalid");
  await page.reload();
  await expect(app.input("json")).toHaveValue(/24,/);
  await app.click("Repair it");
  await expect(app.input("total_vram_gb")).toHaveValue("24");
  await app.expectStatus("review");
});

test("undo and redo cover edits and imports", async ({ app }) => {
  await app.type("forward_flops_tflops", "777");
  await app.import("review/contradiction.json");
  await app.click("Undo");
  await expect(app.input("forward_flops_tflops")).toHaveValue("777");
  await app.click("Undo");
  await expect(app.input("forward_flops_tflops")).toHaveValue("480");
  await app.click("Redo");
  await app.page.keyboard.press("Control+Shift+Z");
  await expect(app.input("recompute_flops_tflops")).toHaveValue("528");
});
