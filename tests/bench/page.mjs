/** How soon the page gives its first answer, and how soon it answers a key. */

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "@playwright/test";
import { App, fixture, fixturePath } from "../support/app.mjs";
import { CHROMIUM } from "../support/browsers.mjs";
import { serve } from "../support/server.mjs";

const FRAME = 1000 / 60;
const TEN_MEGABITS = { offline: false, latency: 40, downloadThroughput: 10e6 / 8, uploadThroughput: 10e6 / 8 };

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
const spread = (values, digits) => [0.5, 0.95].map((share) => percentile(values, share).toFixed(digits)).join(" / ");

/**
 * Runs in the page. `work` is what the main thread spends from an input event until the headline is painted: the
 * script, and then the next frame's style, layout and paint. The idle wait for that frame is left out.
 * With `pause`, the next edit comes after so many milliseconds, whether or not the workers have answered.
 */
async function edit({ key, values, pause }) {
  const input = document.querySelector(`[name="${key}"]`);
  const peak = () => document.querySelector('[data-figure="peak_bytes"]').dataset.value;
  const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));
  const settled = async () => {
    while (document.querySelector('[aria-busy="true"]')) await sleep(2);
  };
  // A message that is posted as a frame starts arrives once it is painted.
  const nextFrame = () =>
    new Promise((resolve) =>
      requestAnimationFrame(() => {
        const [start, shown, { port1, port2 }] = [performance.now(), peak(), new MessageChannel()];
        port1.onmessage = () => resolve({ shown, time: performance.now() - start });
        port2.postMessage(0);
      }),
    );
  const results = { work: [], inNextFrame: 0, settling: [] };
  for (const [index, value] of values.entries()) {
    await sleep(pause ?? 30);
    const [before, start] = [peak(), performance.now()];
    input.value = String(value);
    input.dispatchEvent(new Event("input", { bubbles: true }));
    // Leptos does its work in microtasks, each of which may queue another.
    for (let turn = 0; turn < 500; turn++) await null;
    const script = performance.now() - start;
    const frame = await nextFrame();
    results.work.push(script + frame.time);
    if (frame.shown !== before) results.inNextFrame++;
    if (pause && index < values.length - 1) continue;
    await settled();
    results.settling.push(performance.now() - start);
  }
  return results;
}

/**
 * The main thread's longest task during `act`, from Chromium's trace. It is in that thread's own processor time, since
 * on two cores a task also waits for the workers; the time on the clock follows.
 */
async function longestTask(page, act) {
  const browser = page.context().browser();
  await browser.startTracing(page, { categories: ["toplevel"] });
  const result = await act();
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const place = ({ pid, tid }) => `${pid} ${tid}`;
  const mainThreads = traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(place);
  const tasks = traceEvents.filter((event) => event.tdur && mainThreads.includes(place(event)));
  const [own, clock] = ["tdur", "dur"].map((key) => tasks.reduce((most, task) => Math.max(most, task[key] / 1000), 0));
  return [result, `longest task ${own.toFixed(0)} ms (${clock.toFixed(0)} on the clock)`];
}

/** What people do besides typing a length. */
const ACTIONS = {
  "pasting a config and its error": async (app) => {
    for (const name of ["trainers/axolotl.yaml", "errors/logits.log"]) await app.paste(fixture(name));
  },
  "a claim on 126 layers": async (app) => {
    await app.explore({ model: "llama-3.1-405b", sequence_length: "8k", data_parallel: 512, zero_stage: 3 });
    await app.click("Audit");
    await app.unfold("Check a claim");
    await app.page.getByLabel("Less memory, %").fill("50");
    await app.page.getByLabel("More FLOPs, %").fill("1");
    await app.click("Check the claim");
  },
  "pinning, and each view": async (app) => {
    await app.click("Add to Compare");
    for (const view of ["Report", "Audit", "Compare", "Explore"]) await app.click(view);
  },
};

async function firstAnswers(browser, url, network) {
  const times = { headline: [], plans: [] };
  for (let visit = 0; visit < 7; visit++) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    if (network) await (await page.context().newCDPSession(page)).send("Network.emulateNetworkConditions", network);
    await page.addInitScript(() => {
      window.seen = {};
      const note = (name, selector) =>
        document.querySelector(selector) &&
        requestAnimationFrame(() => setTimeout(() => (window.seen[name] ??= performance.now())));
      const look = () => [
        note("headline", '.answer[aria-busy="false"] [data-figure="peak_bytes"]'),
        note("plans", ".option"),
      ];
      new MutationObserver(look).observe(document, { childList: true, subtree: true, attributeFilter: ["aria-busy"] });
    });
    await page.goto(url);
    const seen = await (await page.waitForFunction(() => window.seen.plans && window.seen)).jsonValue();
    for (const name of Object.keys(times)) times[name].push(seen[name]);
    await page.close();
  }
  const [median, slowest] = [0.5, 1].map((share) => percentile(times.headline, share).toFixed(0));
  return `${median} ms (median of 7; slowest ${slowest}); plans ${percentile(times.plans, 0.5).toFixed(0)} ms`;
}

const lengths = (count) => Array.from({ length: count }, (_, index) => 4096 + 251 * index);
const SMALL = { model: "llama-3.1-8b", data_parallel: 8 };
const DEEP_MODEL = {
  model_type: "llama",
  num_hidden_layers: 1024,
  hidden_size: 1024,
  intermediate_size: 4096,
  num_attention_heads: 16,
  vocab_size: 32000,
};
const CASES = [
  [
    "8B, automatic layout",
    { model: "llama-3.1-8b", trainer: "transformers", policy: "full", gpus: 8, sequence_length: 1024 },
    "What to change",
    { values: lengths(100).map((length) => 8 * length) },
  ],
  ["8B", SMALL, "What to change", { values: lengths(200) }],
  ["8B, with a chart", SMALL, "Trade-offs", { values: lengths(100) }],

  ["405B", { model: "llama-3.1-405b", data_parallel: 512 }, "What to change", { values: lengths(60) }],
  [
    "1,024 layers, typing",
    { model: DEEP_MODEL, data_parallel: 8 },
    "What to change",
    { values: lengths(60), pause: 120 },
  ],
];

const SEARCHED = { model: "llama-3.1-70b", gpus: 64, global_batch_tokens: "4M", policy: "full", sequence_length: 1024 };
const SEARCHED_LENGTHS = Array.from({ length: 20 }, (_, index) => 2048 << (index % 5));
const SEARCHES = ["megatron", "torchtitan", "axolotl", undefined].flatMap((trainer) => {
  const [name, keys] = [`70B on 64 GPUs, ${trainer ?? "own code"}`, { ...SEARCHED, trainer }];
  const searching = [name, keys, "What to change", { values: SEARCHED_LENGTHS }];
  const typing = [`${name}, typing`, keys, "What to change", { values: SEARCHED_LENGTHS, pause: 120 }];
  return trainer === "megatron" ? [searching, typing] : [searching];
});

/** From the choice of the file to its figures, and on to their explanation. */
async function largeSnapshot(browser, url, line) {
  const folder = mkdtempSync(join(tmpdir(), "recompute-tax-"));
  const file = join(folder, "large.pickle");
  const script = fileURLToPath(new URL("large_snapshot.py", import.meta.url));
  execFileSync("python3", [script, fixturePath("snapshots/checkpointing-off.pickle"), file]);
  const app = await new App(await browser.newPage()).open(url);
  await app.explore("snapshots/scenario.json");
  const start = performance.now();
  const seconds = async (shown) => {
    await shown.waitFor();
    return `${((performance.now() - start) / 1000).toFixed(1)} s`;
  };
  await app.page.locator('input[type="file"]').setInputFiles(file);
  const times = [await seconds(app.measured), await seconds(app.measured.getByRole("application"))];
  line(`a snapshot of ${Math.round(statSync(file).size / 1e6)} MB: read, explained`, times.join(", "));
  await app.page.close();
  rmSync(folder, { recursive: true });
}

export async function pageSpeeds(line) {
  const [browser, host] = await Promise.all([chromium.launch(CHROMIUM), serve({ gzip: true })]);
  line("first answer, empty cache, loopback", await firstAnswers(browser, host.url));
  line("first answer, 10 Mbit/s and 40 ms", await firstAnswers(browser, host.url, TEN_MEGABITS));

  for (const [name, keys, view, typing] of [...CASES, ...SEARCHES]) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    await page.goto(host.url);
    const buffer = Buffer.from(JSON.stringify(keys.gpus ? keys : { ...keys, zero_stage: 3, sequence_length: 1024 }));
    await page.locator('input[type="file"]').setInputFiles({ name: "run.json", mimeType: "application/json", buffer });
    await page.waitForFunction(() => document.querySelector('[name="sequence_length"]').value === "1024");
    await page.getByRole("button", { name: view, exact: true }).click();
    await page.locator(".option, .chart").first().waitFor({ timeout: 120_000 });
    const type = () => page.evaluate(edit, { key: "sequence_length", ...typing });
    const [{ work, inNextFrame, settling }, longest] = await longestTask(page, type);
    const frames = (percentile(work, 0.95) / FRAME).toFixed(2);
    line(
      `${name}: headline, median / 95th`,
      `${spread(work, 1)} ms = ${frames} frames; ${inNextFrame} of ${work.length} in the next`,
    );
    line(`${name}: all results, median / 95th`, `${spread(settling, 0)} ms; ${longest}`);
    await page.close();
  }
  for (const [name, act] of Object.entries(ACTIONS)) {
    const app = await new App(await browser.newPage({ viewport: { width: 1280, height: 720 } })).open(host.url);
    await app.settled();
    const [, longest] = await longestTask(app.page, async () => {
      await act(app);
      await app.settled();
      // Storage and the address are written a moment later.
      await app.page.waitForTimeout(600);
    });
    line(name, longest);
    await app.page.close();
  }
  await largeSnapshot(browser, host.url, line);
  await Promise.all([browser.close(), host.close()]);
}
