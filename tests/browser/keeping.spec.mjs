/** Nobody loses work: storage, reloads, tabs and Back. */

import { App, expect, fixture, test } from "../support/app.mjs";

const SYNTHETIC = fixture("pass/synthetic.json");
const recent = (page) => page.getByRole("table", { name: "Recent records" });
const fillStorage = (page) =>
  page.evaluate(() => {
    for (let size = 1 << 22; size >= 1; size >>= 1) {
      try {
        for (let copy = 0; ; copy++) localStorage.setItem(`other app ${size} ${copy}`, "x".repeat(size));
      } catch {
        // Full for this size.
      }
    }
  });

/** For the tests that type into a record. */
const auditing = (name, body) =>
  test(name, async ({ app, page, context }) => {
    await app.import("review/contradiction.json");
    await body({ app, page, context });
  });

auditing("work survives an instant reload and a closed tab, until it is cleared", async ({ app, page, context }) => {
  await app.type("forward_flops_tflops", "111");
  await app.link();
  await app.type("forward_flops_tflops", "222");
  await page.reload();
  await expect(app.input("forward_flops_tflops")).toHaveValue("222");
  await app.link();
  await page.close();
  const again = await new App(await context.newPage()).open();
  await expect(again.input("forward_flops_tflops")).toHaveValue("222");
  await again.link();
  await again.click("New");
  await again.click("Compare");
  await again.click("Clear recent records");
  expect(await again.page.evaluate(() => JSON.stringify({ ...localStorage }))).not.toContain(": 222");
});

auditing("two tabs do not overwrite each other", async ({ app, context }) => {
  await app.type("population", "first tab");
  await app.link();
  const second = await new App(await context.newPage()).open();
  await second.type("population", "second tab");
  await second.link();
  for (const [tab, text] of [
    [app, "first tab"],
    [second, "second tab"],
  ]) {
    await tab.page.reload();
    await expect(tab.input("population")).toHaveValue(text);
  }
  await app.click("Compare");
  for (const text of ["first tab", "second tab", "1 earlier version"])
    await expect(recent(app.page)).toContainText(text);
});

for (const [state, script] of Object.entries({
  blocked: () => Object.defineProperty(window, "localStorage", { get: () => null.denied }),
  full: () => Object.assign(Storage.prototype, { setItem: () => null.full }),
})) {
  test(`with storage ${state}, it works and says so`, async ({ page }) => {
    await page.addInitScript(script);
    const app = await new App(page).open();
    await app.import("pass/synthetic.json");
    await app.type("forward_flops_tflops", "333");
    await expect(page.getByText("Browser storage is blocked or full")).toBeVisible();
    await app.link();
    await page.reload();
    await expect(app.input("forward_flops_tflops")).toHaveValue("333");
  });
}

auditing("a reload has the last keys, even if the browser drops the history's state", async ({ app, page }) => {
  await app.type("population", "the last keys");
  await page.evaluate(() => history.replaceState(null, ""));
  await page.reload();
  await expect(app.input("population")).toHaveValue("the last keys");
});

auditing("looking never pushes out work", async ({ app, page }) => {
  test.slow();
  await app.type("population", "my edit");
  await app.import("pass/synthetic.json");
  await app.link();
  for (let visit = 0; visit < 21; visit++) {
    await page.goto("about:blank");
    await app.open();
  }
  expect(await page.evaluate(() => localStorage.length)).toBe(2);
  await app.drop(...Array.from({ length: 22 }, (_, index) => [`${index}.json`, SYNTHETIC]));
  for (let index = 0; index < 22; index++) {
    await app
      .comparison()
      .getByRole("button", { name: `Open ${index}.json` })
      .click();
    await app.click("Compare");
  }
  await expect(recent(page).getByRole("row")).toHaveCount(20 + 2);
  await app.click("Open edited from contradiction.json");
  await expect(app.input("population")).toHaveValue("my edit");
});

auditing("once storage is full, a reload has the edit and not the older stored copy", async ({ app, page }) => {
  await app.drop(["a.json", SYNTHETIC], ["b.json", SYNTHETIC]);
  await app.click("Audit");
  await app.type("population", "stored");
  await app.link();
  await fillStorage(page);
  const long = "later, and too long to store. ".repeat(200);
  await app.input("population").fill(long);
  await expect(page.getByText("Browser storage is blocked or full")).toBeVisible();
  await app.link();
  for (let reloads = 0; reloads < 2; reloads++) {
    await page.reload();
    await expect(app.input("population")).toHaveValue(long);
  }
  await app.click("Compare");
  await expect(app.comparison().locator("tbody tr")).toHaveCount(2);
});

test("the comparison outlasts Back from a row, a reload, leaving the site and a closed tab", async ({
  app,
  page,
  context,
}) => {
  const expectRows = (one) => expect(one.comparison().locator("tbody tr")).toHaveCount(2);
  await app.drop(["a.json", SYNTHETIC], ["b.json", fixture("review/contradiction.json")]);
  await app.click("Open b.json");
  await app.type("population", "edited after the step");
  await page.goBack();
  await expectRows(app);
  await page.reload();
  await expectRows(app);
  await page.goForward();
  await expect(app.input("population")).toHaveValue("edited after the step");
  await page.goto("about:blank");
  await page.goBack();
  await app.click("Compare");
  await expectRows(app);
  await page.close();
  const again = await new App(await context.newPage()).open();
  await again.click("Compare");
  await expectRows(again);
});

auditing("clearing the recent records can be undone", async ({ app, page }) => {
  await app.type("population", "my edit");
  await app.import("pass/synthetic.json");
  await app.click("Compare");
  await app.click("Clear recent records");
  await expect(recent(page)).not.toContainText("my edit");
  await app.click("Undo that");
  await expect(recent(page)).toContainText("my edit");
});

auditing("a duplicated tab does not overwrite the edit of its twin", async ({ app, page, context }) => {
  await app.type("population", "before");
  const [link, state] = [await app.link(), await page.evaluate(() => history.state)];
  const twin = new App(await context.newPage());
  await twin.page.addInitScript((state) => history.replaceState(state, ""), state);
  await twin.open(link);
  for (const [tab, text] of [
    [twin, "in the twin"],
    [app, "in the first"],
  ]) {
    await tab.type("population", text);
    await tab.link();
  }
  await app.click("Compare");
  await expect(recent(page)).toContainText(/in the first.*in the twin/);
});
