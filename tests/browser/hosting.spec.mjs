/** The site as a host, a lost connection and a disk treat it. */

import { cp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { test as base, expect } from "@playwright/test";
import { DIST, serve } from "../support/server.mjs";

const test = base.extend({
  /** A host of the test's own, to change or stop. It lets browsers cache all for an hour, the worst case for updates. */
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern.
  host: async ({}, use, testInfo) => {
    const root = testInfo.outputPath("site");
    await cp(DIST, root, { recursive: true });
    const host = await serve({ root, headers: { "Cache-Control": "max-age=3600" } });
    await use({ ...host, root });
    await host.close();
  },
});

/** The plans come from a worker, so they show that all of the page runs. */
const plan = (page) => page.locator(".option").first();
const length = (page) => page.locator('input[name="sequence_length"]');
const updateButton = (page) => page.getByRole("button", { name: "Update now" });
const version = (page) => page.locator("#page-wasm");
const wasmName = async (root) => (await readdir(root)).find((name) => name.endsWith(".wasm"));

async function visitUntilKept(page, url) {
  await page.goto(url);
  await expect(plan(page)).toBeVisible();
  await page.waitForFunction(() => navigator.serviceWorker.controller?.state === "activated");
}

async function type(page, text) {
  await length(page).clear();
  await length(page).pressSequentially(text);
}

/** Errors, which include every breach of the Content-Security-Policy. */
function collectErrors(page) {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  return errors;
}

/** Turns the hosted files into those of a later build: another version, and the wasm under another name. */
async function publishNextVersion(root) {
  const [, current] = (await readFile(join(root, "index.html"), "utf8")).match(/data-version="(\w+)"/);
  const wasm = await wasmName(root);
  await rename(join(root, wasm), join(root, "next.wasm"));
  for (const name of ["index.html", "service-worker.js"]) {
    const text = await readFile(join(root, name), "utf8");
    await writeFile(join(root, name), text.replaceAll(current, "next-version").replaceAll(wasm, "next.wasm"));
  }
}

test("a first visit asks its own folder alone, for each file once, within its policy", async ({ page, host }) => {
  const errors = collectErrors(page);
  const urls = [];
  page.context().on("request", (request) => urls.push(request.url()));
  await visitUntilKept(page, host.url);
  await type(page, "1235");

  expect(urls.filter((url) => !url.startsWith(host.url) && !url.startsWith("blob:"))).toEqual([]);
  expect(host.requests).toEqual([...new Set(host.requests)]);
  expect(await page.evaluate(() => caches.keys())).toHaveLength(1);
  expect(errors).toEqual([]);
  await expect(updateButton(page)).toBeHidden();
  const policy = await page.locator('meta[http-equiv="Content-Security-Policy"]').getAttribute("content");
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/'unsafe-|http|\*/);
});

test("after one visit it works with the host gone", async ({ page, context, host }) => {
  await visitUntilKept(page, host.url);
  await type(page, "1235");
  await host.close();
  await (await context.newCDPSession(page)).send("Network.clearBrowserCache");

  await page.reload();
  await expect(length(page)).toHaveValue("1235");
  expect(await page.evaluate(async () => (await fetch("measure.py")).ok)).toBe(true);

  const tab = await context.newPage();
  await tab.goto(`${host.url}index.html?from=bookmark`);
  await expect(plan(tab)).toBeVisible();
});

test("a new version is offered, and taking it keeps the edit and the comparison", async ({ page, context, host }) => {
  await visitUntilKept(page, host.url);
  await page.evaluate(() => caches.open("another-app"));
  await publishNextVersion(host.root);
  await page.reload();
  await expect(updateButton(page)).toBeVisible();
  await expect(version(page)).not.toHaveAttribute("data-version", "next-version");

  await host.close();
  await (await context.newCDPSession(page)).send("Network.clearBrowserCache");
  await page.getByRole("button", { name: "Share" }).click();
  await page.getByRole("menuitem", { name: "Add to Compare" }).click();
  await type(page, "3215");
  await updateButton(page).click();

  await expect(version(page)).toHaveAttribute("data-version", "next-version");
  await expect(length(page)).toHaveValue("3215");
  await expect(updateButton(page)).toBeHidden();
  expect(await page.evaluate(() => caches.keys())).toEqual(["another-app", expect.stringContaining("next-version")]);
  await page.getByRole("button", { name: "Compare", exact: true }).click();
  await expect(page.getByRole("button", { name: "Remove Pin 1" })).toBeVisible();
});

test("an update taken in one tab leaves another alone until it asks", async ({ page, context, host }) => {
  await visitUntilKept(page, host.url);
  const tab = await context.newPage();
  await visitUntilKept(tab, host.url);
  await publishNextVersion(host.root);
  await page.evaluate(() => dispatchEvent(new Event("focus")));

  await updateButton(page).click();
  await expect(version(page)).toHaveAttribute("data-version", "next-version");
  await expect(version(tab)).not.toHaveAttribute("data-version", "next-version");
  await updateButton(tab).click();
  await expect(version(tab)).toHaveAttribute("data-version", "next-version");
});

test("a missing wasm is explained", async ({ page, host }) => {
  await rm(join(host.root, await wasmName(host.root)));
  await page.goto(host.url);
  await expect(page.getByRole("alert")).toContainText(/could not start.*404/);
});

test("a damaged wasm is explained, and a reload recovers once the host is mended", async ({ page, host }) => {
  const name = await wasmName(host.root);
  await writeFile(join(host.root, name), "<!doctype html>");
  await page.goto(host.url);
  await expect(page.getByRole("alert")).toContainText(/could not start.*WebAssembly/);

  await cp(join(DIST, name), join(host.root, name));
  await page.reload();
  await expect(plan(page)).toBeVisible();
});

test("a browser without WebAssembly is told so", async ({ page }) => {
  await page.addInitScript(() => delete globalThis.WebAssembly);
  await page.goto("./");
  await expect(page.getByRole("alert")).toContainText("WebAssembly turned off");
});

test("a browser without JavaScript is told so", async ({ browser, baseURL }) => {
  const page = await browser.newPage({ javaScriptEnabled: false });
  await page.goto(baseURL);
  await expect(page.locator("noscript p")).toBeVisible();
  await page.close();
});

test("index.html, opened from disk, points to the single file", async ({ page }) => {
  await page.goto(pathToFileURL(join(DIST, "index.html")).href);
  await expect(page.getByRole("alert")).toContainText("open recompute-tax.html");
});

test("the single file runs alone from disk", async ({ page }, testInfo) => {
  const file = pathToFileURL(testInfo.outputPath("alone.html"));
  await cp(join(DIST, "recompute-tax.html"), file);
  const errors = collectErrors(page);
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));

  await page.goto(file.href);
  await expect(plan(page)).toBeVisible();
  await type(page, "1235");
  await expect(length(page)).toHaveValue("1235");
  expect(urls.filter((url) => !url.startsWith("blob:"))).toEqual([file.href]);
  expect(page.workers().length).toBeGreaterThan(0);
  expect(errors).toEqual([]);
});

test("the module for programs runs in a browser without the page", async ({ page, host }) => {
  await writeFile(join(host.root, "blank.html"), "<!doctype html>");
  await page.goto(`${host.url}blank.html`);
  expect(await page.evaluate(async () => (await import("./recompute-tax.mjs")).check("{").status)).toBe("invalid");
});

test("a host whose own policy forbids workers still gets its plans", async ({ page }) => {
  const host = await serve({ headers: { "Content-Security-Policy": "worker-src 'none'" } });
  await page.goto(host.url);
  await expect(plan(page)).toBeVisible();
  expect(page.workers()).toEqual([]);
  await host.close();
});
