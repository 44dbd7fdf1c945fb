/** The service worker and the single file, in Firefox. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchFirefox } from "../../support/browsers.mjs";
import { DIST, serve } from "../../support/server.mjs";

let browser;
before(async () => {
  browser = await launchFirefox();
});
after(() => browser?.close());

async function open(url) {
  const page = await browser.newPage();
  await page.goto(url);
  // The plans come from a worker.
  assert.ok(await page.waitForSelector(".option"));
  return page;
}

test("after one visit it works with the host gone", async (t) => {
  const host = await serve({ headers: { "Cache-Control": "no-store" } });
  t.after(host.close);
  const page = await open(host.url);
  await page.waitForFunction(() => navigator.serviceWorker.controller?.state === "activated");
  await host.close();
  await open(host.url);
});

test("the single file runs from disk", async () => {
  await open(pathToFileURL(join(DIST, "recompute-tax.html")).href);
});
