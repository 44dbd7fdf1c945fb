/** Typing in a record. */

import { expect, fixture, test } from "../support/app.mjs";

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
  await app.button("Take the memory of a GPU").press("ArrowDown");
  for (const key of ["ArrowDown", "ArrowDown", "Home"]) await page.keyboard.press(key);
  await expect(page.getByRole("menuitem", { name: "H100 SXM" })).toBeFocused();
  await expect(app.input("total_vram_gb")).toHaveValue("80");
  await page.keyboard.press("Enter");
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
  await expect(app.input("forward_flops_tflops")).toBeFocused();
  await app.expectStatus("pass");
  await app.page.keyboard.press("Control+Z");
  await expect(app.input("forward_flops_tflops")).toHaveValue("480,5");
});

test("a stated tax does not follow edits, and its finding offers to update it", async ({ app }) => {
  await app.set({ flop_tax: "20", recompute_flops_tflops: "48" });
  await app.expectStatus("review");
  await app.click("Use 10");
  await expect(app.page.locator(".verdicts")).toBeFocused();
  await app.expectStatus("pass");
});

test("other keys are added, edited and removed", async ({ app, page }) => {
  await app.reveal("flop_tax");
  await page.getByLabel("New key").fill("latency_ms");
  await page.keyboard.press("Enter");
  await expect(app.input("latency_ms")).toBeFocused();
  await app.type("latency_ms", "-3");
  await app.expectStatus("invalid");
  await app.type("latency_ms", "3.50");
  expect(await app.exported()).toContain('"latency_ms": 3.50');
  await app.click("Remove latency_ms");
  expect(await app.exported()).not.toContain("latency_ms");
});

test("the JSON view and the form stay in step, and broken text is not lost", async ({ app, page }) => {
  await app.type("total_vram_gb", "96");
  await app.click("JSON");
  await expect(app.input("json")).toHaveValue(/"total_vram_gb": 96/);
  const text = await app.input("json").inputValue();
  await app.input("json").fill(text.replace('"total_vram_gb": 96', '"total_vram_gb": 24,'));
  await app.expectStatus("invalid");
  await page.reload();
  await expect(app.input("json")).toHaveValue(/24,/);
  await app.click("Repair it");
  await expect(app.notice).toContainText("removed a comma");
  await app.click("Fields");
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

test("a double click removes one key, and applies one fix", async ({ app }) => {
  await app.import("keys.json", { ...JSON.parse(fixture("pass/synthetic.json")), a: 1, b: 2, c: 3 });
  await app.button("Remove a").dblclick({ delay: 30 });
  expect(Object.keys(JSON.parse(await app.exported())).slice(-2)).toEqual(["b", "c"]);
  await app.paste('{"model": "gpt2", "sequence_length": 64, "x": 1, "y": 2}');
  await app.button("Remove x").dblclick({ delay: 30 });
  await expect(app.page.getByRole("button", { name: /^Remove [xy]$/ })).toHaveText(["Remove y"]);
});

test("a line break in the population survives an edit", async ({ app }) => {
  await app.import("lines.json", { ...JSON.parse(fixture("pass/synthetic.json")), population: "one\ntwo" });
  await app.input("population").press("Control+End");
  await app.input("population").pressSequentially("!");
  expect(JSON.parse(await app.exported()).population).toBe("one\ntwo!");
});

test("a key that stands twice offers each of its values", async ({ app }) => {
  await app.import(
    "twice.json",
    fixture("pass/synthetic.json").replace(": 96,", ': 96, "recompute_flops_tflops": 200,'),
  );
  await expect(app.button("Keep 96")).toBeVisible();
  await app.click("Keep 200");
  await expect(app.answer).toHaveText("Review: the tax is over the limit");
  await expect(app.check("flop-tax-over-limit").getByRole("heading")).toHaveText("The tax is over the limit");
});

test("a mistake inside the scenario has its place and its fix", async ({ app, page }) => {
  await app.import(
    "typo.json",
    fixture("pass/llama-4k-keep-attention.json").replace('"keep-attention"', '"keep-atention"'),
  );
  await expect(page.locator(".problems")).toContainText(/At line \d\d, column 15: policy cannot be/);
  await app.click("Use keep-attention");
  await app.expectStatus("pass");
});

test("feedback appears in the window, however far the page is scrolled", async ({ app, page }) => {
  await page.setViewportSize({ width: 360, height: 500 });
  await app.click("JSON");
  await app.copied("Copy JSON");
  expect(await page.evaluate(() => scrollY)).toBeGreaterThan(300);
  await expect(app.notice).toBeInViewport({ ratio: 1 });
});
