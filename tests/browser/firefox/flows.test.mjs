/** The main flows in Firefox, by keyboard alone, at three sizes. */

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchFirefox } from "../../support/browsers.mjs";
import { command, fixturePath } from "../../support/command.mjs";
import { serve } from "../../support/server.mjs";

let browser;
let host;
before(async () => {
  [browser, host] = await Promise.all([launchFirefox(), serve()]);
});
after(() => Promise.all([browser?.close(), host?.close()]));

/** 200 % zoom on a 1280 × 720 window leaves the page 640 × 360. */
for (const [width, height] of [
  [1280, 720],
  [360, 740],
  [640, 360],
]) {
  test(`import, edit, explore, adopt and share at ${width} × ${height}`, async () => {
    const page = await (await browser.createBrowserContext()).newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    await page.setViewport({ width, height });
    await page.goto(host.url);
    const status = (wanted) => page.waitForSelector(`[data-status="${wanted}"]`);
    const focusedName = () =>
      page.evaluate(
        ({ activeElement: element } = document) => element.name || element.ariaLabel || element.textContent,
      );
    const tabTo = async (name, backwards = false) => {
      if (backwards) await page.keyboard.down("Shift");
      for (let presses = 0; presses < 100 && (await focusedName()) !== name; presses++)
        await page.keyboard.press("Tab");
      await page.keyboard.up("Shift");
      assert.equal(await focusedName(), name);
    };

    await page.waitForSelector(".option");
    await (await page.$('input[type="file"]')).uploadFile(fixturePath("review/llama-4k-full.json"));
    await status("review");
    await tabTo("max_allowed_flop_tax_percent");
    await page.keyboard.type("72.5");
    await status("pass");

    await tabTo("Explore the scenario");
    await page.keyboard.press("Enter");
    await page.waitForSelector(".headline");
    await tabTo("Trade-offs");
    await page.keyboard.press("Enter");
    await page.waitForSelector(".alternatives tbody tr");
    await tabTo("Use: Only the MLP");
    await page.keyboard.press("Enter");
    const hash = await page.evaluate(() => new Promise((resolve) => setTimeout(() => resolve(location.hash), 1000)));
    const scenario = JSON.parse(command(["read-link", hash]));
    assert.deepEqual([scenario.sequence_length, scenario.policy], [4096, "mlp"]);
    const peak = await page.$eval('[data-figure="peak_bytes"]', (element) => Number(element.dataset.value));
    assert.equal(peak, JSON.parse(command(["estimate", "-", "--json"], JSON.stringify(scenario))).memory.peak_bytes);
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width);

    await page.reload();
    await page.waitForSelector('.in-use [aria-label="Use: Only the MLP"]');
    assert.deepEqual(errors, []);
  });
}
