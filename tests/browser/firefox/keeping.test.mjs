/** Storage and links in Firefox, whose history and quota are not Chromium's. */

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchFirefox } from "../../support/browsers.mjs";
import { command, fixture, fixturePath } from "../../support/command.mjs";
import { serve } from "../../support/server.mjs";

const FILES = ["pass/synthetic.json", "review/contradiction.json", "scenarios/lora.json"];
const POPULATION = '[name="population"]';
let browser;
let host;
before(async () => {
  [browser, host] = await Promise.all([launchFirefox(), serve()]);
});
after(() => Promise.all([browser?.close(), host?.close()]));

async function freshProfile(url = host.url) {
  const page = await (await browser.createBrowserContext()).newPage();
  await page.setViewport({ width: 1280, height: 720 });
  await page.goto(url);
  await page.waitForSelector("main .card");
  return page;
}

async function click(page, name) {
  const find = (name) =>
    [...document.querySelectorAll("button")].find((button) => (button.ariaLabel ?? button.textContent) === name);
  await (await page.waitForFunction(find, {}, name)).click();
}

const choose = async (page, ...names) => (await page.$('input[type="file"]')).uploadFile(...names.map(fixturePath));
const shows = (page, text) =>
  page.waitForFunction((text) => document.querySelector("main")?.textContent.includes(text), {}, text);
const textOf = async (page, selector) =>
  (await page.waitForSelector(selector)).evaluate((element) => element.value ?? element.textContent);
const address = (page) => page.evaluate(() => new Promise((resolve) => setTimeout(() => resolve(location.href), 1000)));

async function edited(text) {
  const page = await freshProfile();
  await choose(page, FILES[1]);
  await (await page.waitForSelector(POPULATION)).type(text);
  return page;
}

test("looking never pushes out work, and clearing can be undone", async () => {
  const page = await edited("my edit");
  await choose(page, FILES[0]);
  await page.waitForSelector('[data-status="pass"]');
  for (let visit = 0; visit < 21; visit++) {
    await page.goto(`${host.url}?${visit}`);
    await shows(page, "your last work");
  }
  await click(page, "Compare");
  await click(page, "Clear recent records");
  await click(page, "Undo that");
  await click(page, "Open edited from contradiction.json");
  assert.match(await textOf(page, POPULATION), /my edit/);
});

test("once storage is full, a reload has the edit and not the older stored copy", async () => {
  const page = await edited("stored");
  await address(page);
  await page.evaluate(() => Object.assign(Storage.prototype, { setItem: () => null.full }) && true);
  await page.keyboard.type(", and later");
  await shows(page, "Browser storage is blocked or full");
  await address(page);
  await page.reload();
  assert.match(await textOf(page, POPULATION), /stored, and later/);
});

test("the comparison outlasts Back and a reload, and its link shows the same in a fresh profile", async () => {
  const page = await freshProfile();
  await choose(page, ...FILES);
  await click(page, "FLOP tax");
  const sent = await textOf(page, ".side-by-side");
  await click(page, "Open lora.json");
  await page.waitForSelector(".headline");
  await page.evaluate(() => history.back());
  assert.equal(await textOf(page, ".side-by-side"), sent);
  await page.reload();
  assert.equal(await textOf(page, ".side-by-side"), sent);
  assert.equal(await textOf(await freshProfile(await address(page)), ".side-by-side"), sent);
});

test("a link carries the sender's view and name", async () => {
  const page = await freshProfile();
  await choose(page, FILES[2]);
  await click(page, "How it is worked out");
  const other = await freshProfile(await address(page));
  await shows(other, "How far to trust the time");
  await click(other, "Compare");
  await shows(other, "lora.json");
});

test("a link opens whatever sticks to its end, and a cut one is no verdict", async () => {
  const link = host.url + command(["link", "-"], fixture(FILES[0])).trim();
  for (const end of ['"', "]", "%29"]) await (await freshProfile(link + end)).waitForSelector('[data-status="pass"]');
  const cut = await freshProfile(link.slice(0, -9));
  assert.match(await textOf(cut, ".refusal"), /^The link was not opened.*no verdict/);
  assert.equal(await cut.$eval(".sidebar", (form) => form.checkVisibility()), false);
});
