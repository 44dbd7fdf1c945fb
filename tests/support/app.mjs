/** The page as a user meets it. Every test that uses `app` also fails on any logged error. */

import { readFileSync } from "node:fs";
import { test as base, expect } from "@playwright/test";
import { command, fixture, fixturePath } from "./command.mjs";

const UNDER_SHARE = ["Copy link", "Save as one HTML file", "Report", "Add to Compare", "Audit this run"];

export class App {
  constructor(page) {
    this.page = page;
    this.errors = [];
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
    this.verdict = page.locator("[data-status]");
    this.answer = page.locator(".answer");
    this.headline = page.locator(".headline");
    this.options = page.locator(".option");
    this.typed = page.getByRole("region", { name: "What to type" });
    this.panel = page.locator(".panel");
    this.refusal = page.locator(".refusal");
    this.measured = page.getByRole("region", { name: "Measured" });
    this.notice = page.locator(".notice");
  }

  async open(url = "./") {
    await this.page.goto(url);
    await expect(this.page.locator("main .card").first()).toBeVisible();
    return this;
  }

  input = (name) => this.page.locator(`[name="${name}"]`);
  figure = (key) => this.page.locator(`[data-figure="${key}"]`);
  check = (code) => this.page.locator(`[data-check="${code}"]`);
  button = (name) => this.page.getByRole("button", { name, exact: true });
  row = (label) => this.page.getByRole("row").filter({ has: this.page.getByText(label, { exact: true }) });
  click = (name) => (UNDER_SHARE.includes(name) ? this.fromMenu("Share", name) : this.button(name).click());
  unfold = (title) => this.page.locator("summary", { hasText: title }).first().click();
  expectStatus = (status) => expect(this.verdict).toHaveAttribute("data-status", status);
  value = async (key) => Number(await this.figure(key).getAttribute("data-value"));

  /** Waits until the workers have answered for the scenario on screen. */
  async settled() {
    await expect(this.page.locator('[aria-busy="true"]')).toHaveCount(0);
  }

  /** A tab under the headline, or a chart of Trade-offs. */
  async view(name) {
    await this.panel.getByRole("navigation").getByRole("button", { name, exact: true }).click();
    await this.settled();
  }

  async chart(name) {
    await this.view("Trade-offs");
    await this.view(name);
  }

  /** The first option that has these words. */
  option = (words = "") => this.options.filter({ hasText: words }).first();
  use = (words) => this.option(words).getByRole("button").click();
  comparison = () => this.page.getByRole("table", { name: "Side by side" });

  async fromMenu(menu, name) {
    await this.button(menu).click();
    await this.page.getByRole("menuitem", { name, exact: true }).click();
  }

  async accuracy() {
    await this.click("Explore");
    await this.click("How accurate are they?");
  }

  /** The whole text to type for the run on screen. */
  async ownText() {
    await this.view("What to change");
    await this.option("The run as it is").getByRole("radio").check();
    return this.typed;
  }

  example = (name) => this.fromMenu("Open", name);

  async showMemoryIn(unit) {
    await this.reveal("max_allowed_flop_tax_percent");
    await this.page.getByLabel("Show memory in").selectOption(unit);
  }

  /** Opens the fold that an input is in, if it is in a closed one. */
  async reveal(name) {
    const closed = this.page.locator("details:not([open])", { has: this.input(name) });
    if (await closed.count()) await closed.locator("summary").click();
  }

  /** Key by key: `fill` would hide an input that garbles half-typed text. */
  async type(name, text) {
    await this.reveal(name);
    await this.input(name).clear();
    await this.input(name).pressSequentially(text);
  }

  /** Types into text boxes, and chooses in menus and among radio buttons. */
  async set(values) {
    for (const [name, given] of Object.entries(values)) {
      const [value, kind] = [
        String(given),
        await this.input(name)
          .first()
          .evaluate((control) => control.type),
      ];
      await this.reveal(name);
      if (kind === "radio") await this.page.locator(`[name="${name}"][value="${value}"]`).check();
      else if (kind === "select-one") await this.input(name).selectOption(value);
      else await this.type(name, value);
      if (name === "model") await this.input(name).blur();
    }
  }

  /** Each file is `[name, content]`; content that is neither text nor bytes is written as JSON. */
  choose(...files) {
    const bytes = (content) =>
      Buffer.from(typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    const payloads = files.map(([name, content]) => ({ name, mimeType: "application/json", buffer: bytes(content) }));
    return this.page.locator('input[type="file"]').first().setInputFiles(payloads);
  }

  /** Chooses files of fixtures/snapshots. */
  chooseSnapshots = (...names) =>
    this.page
      .locator('input[type="file"]')
      .first()
      .setInputFiles(names.map((name) => fixturePath(`snapshots/${name}`)));

  /** The same, and waits until they are held against the estimate. */
  async measure(...names) {
    await this.chooseSnapshots(...names);
    await expect(this.page.locator(".chips")).toContainText(names.at(-1));
    await expect(this.measured.locator("[data-measured]")).toContainText("Measured");
    await this.settled();
  }

  /** Chooses a record's file, and waits until it is open. */
  async import(name, content = fixture(name)) {
    const base = name.split("/").pop();
    await this.choose([base, content]);
    await expect(this.page.locator(".judgement")).toContainText(base);
  }

  /** Opens a scenario, and waits for all its results. */
  async explore(scenario) {
    await this.paste(typeof scenario === "string" ? fixture(scenario) : JSON.stringify(scenario));
    await expect(this.headline).toBeVisible();
    await this.settled();
  }

  send(type, files, text) {
    return this.page.evaluate(
      ([type, files, text]) => {
        const data = new DataTransfer();
        for (const [name, content] of files) data.items.add(new File([content], name));
        if (text) data.setData("text/plain", text);
        const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
        document.body.dispatchEvent(type === "drop" ? new DragEvent(type, options) : new ClipboardEvent(type, options));
      },
      [type, files, text],
    );
  }

  drop = (...files) => this.send("drop", files);
  paste = (text) => this.send("paste", [], text);

  async download(buttonName) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.click(buttonName)]);
    return readFileSync(await download.path(), "utf8");
  }

  exported = () => this.download("Export JSON");

  /** Takes the name of a button, the button, or what to do. */
  async copied(press) {
    await this.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await (typeof press === "string" ? this.click(press) : (press.click?.() ?? press()));
    await expect(this.notice).toContainText(/copied/i);
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** Waits until the address holds the open record, or the run that it is exported from, and returns it. */
  async link() {
    const record = await this.exported();
    const scenarioOf = (text) => JSON.stringify(JSON.parse(command(["estimate", "-", "--json"], text)).scenario);
    const holdsIt = () => {
      const linked = this.page.url().includes("#") ? command(["read-link", "-"], this.page.url()) : "";
      return linked === record || ("model" in JSON.parse(linked || "{}") && scenarioOf(linked) === scenarioOf(record));
    };
    await expect.poll(holdsIt).toBe(true);
    return this.page.url();
  }
}

/** The page in a profile that has never seen it. */
export const inFreshProfile = async (browser, url) => new App(await (await browser.newContext()).newPage()).open(url);

export const printedPages = async (page) =>
  (await page.pdf({ format: "A4" })).toString("latin1").match(/\/Type \/Page\b/g).length;

export const test = base.extend({
  app: async ({ page }, use) => {
    const app = await new App(page).open();
    await use(app);
    expect(app.errors).toEqual([]);
  },
});

export { command, expect, fixture, fixturePath };
