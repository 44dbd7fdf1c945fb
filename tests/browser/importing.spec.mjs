/** Records coming in and going out. */

import { readdirSync } from "node:fs";
import { command, expect, fixture, fixturePath, test } from "../support/app.mjs";

const REQUIRED = Object.keys(JSON.parse(fixture("pass/synthetic.json")));

test("a blank record shows help, and no error", async ({ app, page }) => {
  await app.click("Audit");
  await app.click("New");
  await app.expectStatus("invalid");
  await expect(app.answer).toHaveText("Incomplete: fill in 7 fields");
  await expect(page.locator(".verdict")).toContainText("proves no measurement");
  await expect(page.getByText("It is an amount, not a rate.")).toBeVisible();
  await expect(page.locator(".problem:visible, [aria-invalid]")).toHaveCount(0);
});

test("the arrow keys move through the examples, and only Enter opens one", async ({ app, page }) => {
  await app.button("Open").press("ArrowDown");
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
  await expect(page.getByRole("menuitem", { name: "QLoRA of Qwen3 8B" })).toBeFocused();
  await expect(app.input("model")).toHaveValue("Llama 3.1 8B");
  await page.keyboard.press("Enter");
  await expect(app.input("model")).toHaveValue("Qwen3 8B");
  await expect(app.button("Open")).toBeFocused();
});

test("after an import from any tab, the fields, the verdict and the export button are in view", async ({ app }) => {
  await app.click("Explore");
  await app.import("review/contradiction.json");
  for (const element of [...REQUIRED.map(app.input), app.verdict, app.figure("flop_tax"), app.button("Export JSON")]) {
    await expect(element).toBeInViewport({ ratio: 1 });
  }
});

test("the page agrees with the command on every fixture, and exports it unchanged", async ({ app }) => {
  for (const folder of ["pass", "review", "invalid", "measured"]) {
    for (const name of readdirSync(fixturePath(folder)).map((file) => `${folder}/${file}`)) {
      const report = JSON.parse(command(["check", fixturePath(name), "--json"]));
      if (report.checks.length === 0 || report.issues[0]?.code === "not-an-object") continue;
      await app.import(name);
      await app.expectStatus(report.status);
      if (report.flop_tax !== null) expect(await app.value("flop_tax")).toBeCloseTo(report.flop_tax, 1);
      expect(await app.exported()).toBe(fixture(name));
    }
  }
});

test("an edit keeps key order, unknown keys and number spelling", async ({ app }) => {
  await app.import("odd.json", '{"z": [1.50], "Total VRAM GB": 8.0e1, "forward_flops_tflops": 1}');
  await app.type("forward_flops_tflops", "2.0");
  expect((await app.exported()).replace(/\s*\n\s*/g, "")).toBe(
    '{"z": [1.50],"Total VRAM GB": 8.0e1,"forward_flops_tflops": 2.0}',
  );
});

test("records come in by drop and by paste, and leave by copy", async ({ app }) => {
  await app.drop(["dropped.json", fixture("review/contradiction.json")]);
  await app.expectStatus("review");
  await app.paste(fixture("pass/synthetic.json"));
  await app.expectStatus("pass");
  await app.click("JSON");
  expect(await app.copied("Copy JSON")).toBe(fixture("pass/synthetic.json"));
});

test("a UTF-16 file reads like a clean one, with a note", async ({ app, page }) => {
  await app.import("wide.json", Buffer.from(`\ufeff${fixture("review/contradiction.json")}`, "utf16le"));
  await expect(app.figure("flop_tax")).toHaveText("110 %");
  await expect(page.getByText("The file is UTF-16")).toBeVisible();
});

test("a failed import leaves the record alone, and offers the obvious repair", async ({ app }) => {
  const before = await app.exported();
  await app.choose(["notes.json", `// mine\n${fixture("review/contradiction.json").replace(/\n}/, ",\n}")}`]);
  await expect(app.refusal).toContainText("line 1, column 1: JSON has no comments");
  await expect(app.refusal.getByRole("listitem")).toHaveText([
    "Line 1: removed // mine.",
    /^Line \d+: removed a comma/,
  ]);
  expect(await app.exported()).toBe(before);
  await app.click("Repair and open");
  await expect(app.notice).toContainText("Line 1: removed // mine.");
  await app.expectStatus("review");
});

test("a broken record shows each problem beside its field, with its repair", async ({ app }) => {
  await app.import("invalid/broken.json");
  for (const repair of ["Use 2026-10-08", "Use 80", "Rename to recompute_flops_tflops"]) await app.click(repair);
  await app.type("activation_memory_saved_gb", "4");
  await app.expectStatus("pass");
});

test("a file over the size limit is refused, and one just inside it stays usable", async ({ app }) => {
  const record = JSON.parse(fixture("pass/synthetic.json"));
  await app.choose(["huge.json", { ...record, notes: "x".repeat(4 << 20) }]);
  await expect(app.refusal).toContainText("limit of 4 MiB");
  await app.import("large.json", { ...record, notes: "x".repeat((4 << 20) - 1000) });
  await app.type("recompute_flops_tflops", "240");
  await expect(app.figure("flop_tax")).toHaveText("50 %");
  const keys = Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`key${index}`, index]));
  await app.import("wide.json", { ...record, ...keys });
  await app.type("recompute_flops_tflops", "48");
  await expect(app.figure("flop_tax")).toHaveText("10 %");
  expect(JSON.parse(await app.exported()).key19999).toBe(19_999);
});

test("a measured record shows measured against estimated, and its time sets the utilisation", async ({ app, page }) => {
  await app.import("measured/baseline-too-large.json");
  const time = page.getByRole("row", { name: /^Time/ });
  await expect(page.getByRole("row", { name: /^Peak/ })).toContainText("measured");
  await expect(time).toBeVisible();
  await page.getByRole("button", { name: /^Explore with the measured utilisation/ }).click();
  const { step_ms } = JSON.parse(command(["estimate", "-", "--json"], await app.exported())).rough_time;
  expect(step_ms / JSON.parse(fixture("measured/baseline-too-large.json")).measurement.step_time_ms).toBeCloseTo(1, 2);
});

test("a refused file takes the place of the verdict, in view", async ({ app, page }) => {
  await app.import("pass/llama-4k-keep-attention.json");
  await page.getByRole("region", { name: "Evidence" }).getByRole("row").last().scrollIntoViewIfNeeded();
  await app.drop(["bad.json", "[1, 2]"]);
  await expect(app.answer).toHaveText("bad.json was not opened");
  await expect(app.answer).toBeInViewport();
  await expect(page.locator("[data-check], [data-figure]")).toHaveCount(0);
  await app.click("Back to my work");
  await app.expectStatus("pass");
});

test("an unsupported config leaves no verdict and no figure of the model before it", async ({ app, page }) => {
  await app.settled();
  await app.drop(["config.json", '{"model_type": "novel", "hidden_size": 64}']);
  await expect(app.answer).toHaveText("This model cannot be estimated");
  await expect(page.locator("[data-status], [data-figure]")).toHaveCount(0);
  await expect(app.panel).toContainText("For the last valid inputs");
  const record = await app.exported();
  expect([JSON.parse(record).forward_flops_tflops, record.includes("llama")]).toEqual([null, false]);
});

test("pasted text that is not JSON stays until it is corrected, and its warning goes with it", async ({
  app,
  page,
}) => {
  const good = fixture("pass/synthetic.json");
  const pasted = good.replace('"total_vram_gb": 80', '"total_vram_gb": 80 GB');
  await app.paste(pasted);
  await app.click("Edit it as text");
  await expect(app.input("json")).toBeFocused();
  for (const view of ["Explore", "Audit"]) await app.click(view);
  await expect(page.locator("main :is(input, select)")).toHaveCount(0);
  await expect(app.input("json")).toHaveValue(pasted);
  await app.click("Export JSON");
  await expect(app.notice).toContainText("not valid JSON yet");
  await app.input("json").fill(good);
  await app.expectStatus("pass");
  await expect(app.notice).toBeHidden();
  await expect(app.button("Go back to the last valid JSON")).toBeHidden();
});

test("JSON that is none of ours says so, and offers the way back", async ({ app }) => {
  await app.import("pass/synthetic.json");
  await app.set({ forward_flops_tflops: 1234 });
  await app.paste('{"a": 1}');
  await expect(app.notice).toContainText("none of a record's fields");
  await app.click("Back to it");
  await expect(app.input("forward_flops_tflops")).toHaveValue("1234");
});

test("a scenario that was corrected as text can be explored", async ({ app }) => {
  await app.paste('{"model": "gpt2", "sequence_length": 64');
  await app.click("Edit it as text");
  await app.input("json").press("Control+End");
  await app.input("json").press("}");
  await app.click("Open it in Explore");
  await expect(app.input("model")).toHaveValue("GPT-2");
});
