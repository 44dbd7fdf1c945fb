/** How soon the page shows a verdict, and how soon it answers a key. */

import { chromium } from "@playwright/test";
import { CHROMIUM } from "../support/browsers.mjs";
import { serve } from "../support/server.mjs";

const FRAME = 1000 / 60;
const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

/**
 * Runs in the page. For each edit: the time until the page's work, style and layout are done, and whether the
 * answer had changed by then. `longest` is the longest that the main thread was ever busy, later work included.
 */
async function edit({ key, values, pause }) {
  const input = document.querySelector(`[name="${key}"]`);
  const [times, gaps] = [[], []];
  let [last, answered] = [performance.now(), 0];
  const watch = setInterval(() => {
    gaps.push(performance.now() - last);
    last = performance.now();
  }, 1);
  for (const value of values) {
    await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), pause));
    const before = document.querySelector('[data-figure="peak_bytes"]').dataset.value;
    const start = performance.now();
    input.value = String(value);
    input.dispatchEvent(new Event("input", { bubbles: true }));
    // Leptos does its work in microtasks, each of which may queue another.
    for (let turn = 0; turn < 500; turn++) await null;
    document.body.getBoundingClientRect();
    times.push(performance.now() - start);
    if (document.querySelector('[data-figure="peak_bytes"]').dataset.value !== before) answered++;
  }
  clearInterval(watch);
  return { times, answered, longest: Math.max(...gaps) };
}

export async function pageSpeeds(line) {
  const [browser, host] = await Promise.all([chromium.launch(CHROMIUM), serve({ gzip: true })]);
  const starts = [];
  let page;
  for (let visit = 0; visit < 7; visit++) {
    await page?.close();
    page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    await page.addInitScript(() => {
      const seen = () =>
        document.querySelector("[data-status]") &&
        requestAnimationFrame(() => (window.firstVerdict ??= performance.now()));
      new MutationObserver(seen).observe(document, { childList: true, subtree: true });
    });
    await page.goto(host.url);
    starts.push(await (await page.waitForFunction(() => window.firstVerdict)).jsonValue());
  }
  line("first verdict, empty cache, loopback", `${percentile(starts, 0.5).toFixed(0)} ms (median of 7)`);

  const series = (count, step) => Array.from({ length: count }, (_, index) => step(index));
  const [small, deep] = [
    { model: "llama-3.1-8b", data_parallel: 8 },
    { model: "llama-3.1-405b", data_parallel: 512 },
  ];
  // A length moves two of the charts; a micro-batch moves all four.
  const cases = [
    ["8B, length", small, { key: "sequence_length", values: series(200, (i) => 1024 + 251 * i), pause: 30 }],
    ["8B, batch", small, { key: "micro_batch", values: series(200, (i) => 2 + (i % 50)), pause: 30 }],
    ["405B, length", deep, { key: "sequence_length", values: series(40, (i) => 1024 + 233 * i), pause: 260 }],
  ];
  for (const [index, [name, keys, typing]] of cases.entries()) {
    const buffer = Buffer.from(JSON.stringify({ ...keys, zero_stage: 3, sequence_length: 1000 }));
    await page
      .locator('input[type="file"]')
      .setInputFiles({ name: `${index}.json`, mimeType: "application/json", buffer });
    await page.locator(".judgement", { hasText: `${index}.json` }).waitFor();
    const { times, answered, longest } = await page.evaluate(edit, typing);
    const edits = times.length;
    const [median, high] = [percentile(times, 0.5), percentile(times, 0.95)];
    line(
      `${name}: edit to layout, median / 95th`,
      `${median.toFixed(1)} / ${high.toFixed(1)} ms = ${(high / FRAME).toFixed(2)} frames`,
    );
    line(
      `${name}: edits with plan and charts included`,
      `${answered} of ${edits}; longest task ${longest.toFixed(0)} ms`,
    );
  }
  await Promise.all([browser.close(), host.close()]);
}
