/** Every view, light and dark, wide and narrow, and by keyboard alone. */

import axe from "axe-core";
import { expect, fixture, test } from "../support/app.mjs";

/** 200 % zoom on a 1280 × 720 window leaves the page 640 × 360. */
const SCREENS = [
  { name: "light", colorScheme: "light", width: 1280, height: 720 },
  { name: "dark at 360 px", colorScheme: "dark", width: 360, height: 740 },
  { name: "200 % zoom", colorScheme: "light", width: 640, height: 360 },
];

const VIEWS = {
  audit: (app) => app.import("review/llama-4k-full.json"),
  report: (app) => app.click("Report"),
  problems: async (app) => {
    await app.import("invalid/broken.json");
    await app.unfold("JSON");
    await app.choose(["bad.json", "{,}"]);
  },
  training: (app) => app.import("scenarios/fsdp-32k.json"),
  "nothing fits": (app) => app.import("scenarios/million-tokens.json"),
  prefill: (app) => app.import("scenarios/prefill.json"),
  records: (app) => app.drop(["a.json", fixture("pass/markup.json")], ["b.json", "["]),
  accuracy: (app) => app.click("Accuracy"),
};

for (const { name, colorScheme, ...size } of SCREENS) {
  test(`no axe violation and no sideways scroll: ${name}`, async ({ app, page }) => {
    test.slow();
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.evaluate(axe.source);
    for (const [view, show] of Object.entries(VIEWS)) {
      await show(app);
      const { violations } = await page.evaluate(() => window.axe.run());
      expect(violations.map(({ id, nodes }) => `${view}: ${id} at ${nodes[0].html}`)).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(size.width);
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
    await tabTo(app.button("Explore"));
    await page.keyboard.press("Enter");
    await tabTo(app.input("sequence_length"));
    await page.keyboard.type("4k");
    await tabTo(app.button("Adopt full"));
    await page.keyboard.press("Enter");
    await expect(app.button("Adopt full")).toBeFocused();
    await app.expectStatus("review");
    await tabTo(app.button("Export JSON"), "Shift+Tab");
    const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
    expect(download.suggestedFilename()).toBe("recompute-tax-record.json");
  });
}
