/** Every view, light and dark, wide and narrow, and by keyboard alone. */

import axe from "axe-core";
import { expect, fixture, test } from "../support/app.mjs";

/** 200 % zoom on a 1280 × 720 window leaves the page 640 × 360. */
const SCREENS = [
  { name: "light at 1440 px", colorScheme: "light", width: 1440, height: 900 },
  { name: "dark at 768 px", colorScheme: "dark", width: 768, height: 1024 },
  { name: "dark at 360 px", colorScheme: "dark", width: 360, height: 740 },
  { name: "200 % zoom", colorScheme: "light", width: 640, height: 360 },
];

const VIEWS = {
  opening: (app) => app.settled(),
  "a figure and the tensors opened": async (app) => {
    await app.figure("flop_tax").click();
    await app.view("How it is worked out");
  },
  "the model list": (app) => app.input("model").click(),
  "all settings": (app) =>
    app
      .input("model")
      .blur()
      .then(() => app.unfold("All settings")),
  "trade-offs": (app) => app.explore("scenarios/trainer-32k.json").then(() => app.view("Trade-offs")),
  "a budget": async (app) => {
    await app.view("Hardware and cost");
    await app.set({ price_per_gpu_hour: 2.5, training_tokens: "2B" });
    await app.settled();
  },
  "a run's report": (app) => app.click("Report"),
  "nothing fits": (app) => app.explore("scenarios/million-tokens.json").then(() => app.view("What to change")),
  serving: (app) => app.explore("scenarios/serving.json"),
  "an error alone": (app) => app.paste(fixture("errors/logits.log")),
  "its fixes": (app) => app.paste(fixture("trainers/axolotl.yaml")),
  audit: (app) => app.import("review/llama-4k-full.json"),
  "a claim": async (app) => {
    await app.unfold("Check a claim made in percent");
    await app.page.getByLabel("Less memory, %").fill("30");
    await app.page.getByLabel("More FLOPs, %").fill("9");
    await app.click("Check the claim");
    await app.unfold("The full report");
  },
  "a menu": (app) => app.click("Open"),
  report: (app) => app.page.keyboard.press("Escape").then(() => app.click("Report")),
  problems: (app) => app.import("invalid/broken.json"),
  refusal: (app) => app.click("JSON").then(() => app.paste("{a: 1,}")),
  "a notice": (app) => app.click("Repair and open"),
  compare: async (app) => {
    await app.click("Dismiss");
    await app.drop(
      ["a.json", fixture("pass/markup.json")],
      ["b.json", "["],
      ["c.json", fixture("scenarios/lora.json")],
    );
    await expect(app.comparison()).toBeVisible();
  },
  measured: async (app) => {
    await app.click("Explore");
    await app.measure("scenario.json", "growing.pickle", "checkpointing-off.pickle");
    await app.unfold("Each figure against its estimate");
  },
  accuracy: (app) => app.accuracy().then(() => expect(app.page.getByRole("application")).toBeVisible()),
};

/** Runs in the page: the table cells that reach past the window, or whose text reaches past the cell. */
const cutCells = () =>
  [...document.querySelectorAll("td")]
    .filter((cell) => cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1)
    .map((cell) => cell.textContent);

for (const { name, colorScheme, ...size } of SCREENS) {
  test(`no axe violation and no sideways scroll: ${name}`, async ({ app, page }) => {
    test.slow();
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.evaluate(axe.source);
    for (const [view, show] of Object.entries(VIEWS)) {
      await show(app);
      await app.settled();
      const { violations } = await page.evaluate(() => window.axe.run());
      expect(violations.map(({ id, nodes }) => `${view}: ${id} at ${nodes[0].html}`)).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(size.width);
      expect(await page.evaluate(cutCells), view).toEqual([]);
    }
  });

  test(`the main flow by keyboard alone: ${name}`, async ({ app, page }) => {
    await page.setViewportSize(size);
    const tabTo = async (target, key = "Tab") => {
      for (
        let presses = 0;
        presses < 100 && !(await target.evaluate((element) => element === document.activeElement));
        presses++
      ) {
        await page.keyboard.press(key);
      }
      await expect(target).toBeFocused();
      await expect(target).toBeInViewport();
    };
    await tabTo(app.input("model"));
    await page.keyboard.type("qwen3 8b");
    await page.keyboard.press("Enter");
    await tabTo(app.input("sequence_length"));
    await page.keyboard.type("4k");
    await tabTo(app.button("Trade-offs"));
    await page.keyboard.press("Enter");
    await tabTo(app.button("Use: Off"));
    await app.settled();
    await page.keyboard.press("Enter");
    await expect(app.row("none")).toContainText("in use");
    await expect(app.button("Use: Off")).toBeFocused();
    await tabTo(app.button("Export JSON"), "Shift+Tab");
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
    expect(download.suggestedFilename()).toBe("recompute-tax-record.json");
    await tabTo(app.button("Share"));
    for (const key of ["Enter", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await expect(app.button("Copy Markdown")).toBeVisible();
  });
}

test("on a phone, the model and the answer are both on the first screen", async ({ app, page }) => {
  await page.setViewportSize({ width: 360, height: 640 });
  for (const element of [app.input("model"), app.answer]) await expect(element).toBeInViewport({ ratio: 1 });
});
