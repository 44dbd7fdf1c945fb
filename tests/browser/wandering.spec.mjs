/** Long random walks. */

import { App, command, expect, fixture, test } from "../support/app.mjs";
import { randomScenario, seeded } from "../support/random.mjs";

const FILES = ["pass/synthetic.json", "review/contradiction.json", "invalid/broken.json", "pass/markup.json"];
const FIELDS = ["forward_flops_tflops", "recompute_flops_tflops", "total_vram_gb", "flop_tax"];

test("edits, imports, undos and reloads lose nothing", async ({ app, page }) => {
  test.slow();
  const pick = seeded(7);
  await app.import(FILES[0]);
  await page.reload();
  // What the page should hold, worked out here.
  let [past, now, future] = [[], JSON.parse(fixture(FILES[0])), []];
  const step = (next) => {
    [past, now, future] = [[...past, now], next, []];
  };
  const edit = async (index) => {
    const [key, text] = [pick(FIELDS), pick([`${index}.5`, `${index}e`, `-${index + 1}`])];
    await app.click("Fields");
    await app.type(key, text);
    await app.input(key).blur();
    step({ ...now, [key]: text.endsWith("e") ? text : Number(text) });
  };
  const moves = [
    edit,
    edit,
    async (index) => {
      const name = pick(FILES);
      await app.import(`${index}.json`, fixture(name));
      step(JSON.parse(fixture(name)));
    },
    () => app.paste("{ not JSON"),
    async () => {
      await app.button("Undo").click({ force: true });
      if (past.length) [future, now] = [[...future, now], past.pop()];
    },
    async () => {
      await app.button("Redo").click({ force: true });
      if (future.length) [past, now] = [[...past, now], future.pop()];
    },
    async () => {
      await page.reload();
      [past, future] = [[], []];
    },
    async () => {
      await app.click(pick(["Explore", "Compare", "Report"]));
      await app.click("Audit");
    },
  ];
  for (let index = 0; index < 200; index++) {
    await pick(moves)(index);
    await app.click("JSON");
    await expect
      .poll(async () => JSON.stringify(JSON.parse(await app.input("json").inputValue())), `step ${index}`)
      .toBe(JSON.stringify(now));
  }
});

for (const storage of ["with room", "full"]) {
  test(`rows, pins, views, Back, reloads and other tabs lose nothing, with storage ${storage}`, async ({
    app,
    page,
    context,
  }) => {
    test.slow();
    const pick = seeded(storage.length);
    // What Compare should hold: each row's name, with its tax.
    const rows = new Map();
    const record = (flops) => fixture(FILES[0]).replace(": 96,", `: ${flops},`);
    const drop = async (index) => {
      const name = `${pick([1, 2, 3, 4])}.json`;
      await app.drop([name, record((index * 4.8).toFixed(1))]);
      const names = Array.from({ length: 60 }, (_, copy) => (copy ? `${name} (${copy + 1})` : name));
      rows.set(
        names.find((free) => !rows.has(free)),
        index,
      );
    };
    const anyRow = () => pick([...rows.keys()].filter((name) => name.includes(".json")));
    const edit = async (index) => {
      const name = anyRow();
      if (!name) return;
      await app
        .comparison()
        .getByRole("button", { name: `Open ${name}`, exact: true })
        .click();
      await app.type("recompute_flops_tflops", (index * 4.8).toFixed(1));
      rows.set(name, index);
      await pick([() => page.goBack(), () => app.click("Compare")])();
    };
    const moves = [
      drop,
      edit,
      edit,
      async () => {
        const name = anyRow();
        if (rows.delete(name)) await app.click(`Remove ${name}`);
      },
      async (index) => {
        await app.click("Explore");
        await app.explore({ model: "gpt2", sequence_length: index });
        await app.click("Add to Compare");
        rows.set(`Pin ${[...rows.keys()].filter((name) => name.startsWith("Pin")).length + 1}`, 0);
        await app.click("Compare");
      },
      async () => {
        await app.click(pick(["Explore", "Audit"]));
        if (pick([true, false])) await page.reload();
        await page.goBack();
      },
      async () => {
        // With all storage full, the last keys are only safe once the tab's history has them.
        if (storage === "full") await page.waitForTimeout(500);
        await page.reload();
      },
      async (index) => {
        const other = await new App(await context.newPage()).open();
        await other.click("Compare");
        await other.drop([`other ${index}.json`, record(1)]);
        await expect(other.comparison()).toContainText(`other ${index}.json`);
        await other.page.close();
      },
    ];
    if (storage === "full") {
      await context.addInitScript(() => Object.assign(Storage.prototype, { setItem: () => null.full }));
      await page.reload();
    }
    await app.click("Compare");
    for (let index = 1; index <= 60; index++) {
      await pick(moves)(index);
      await expect(page.getByRole("heading", { name: "Side by side" }), `step ${index}`).toBeVisible();
      const cells = app.comparison().locator('td:first-child button, td[data-label="FLOP tax"]');
      await expect(cells, `step ${index}`).toHaveText([...rows].flatMap(([name, tax]) => [name, `${tax} %`]));
    }
  });
}

test("the page and the command agree on random scenarios", async ({ app, page }) => {
  test.slow();
  const pick = seeded(11);
  for (let index = 0; index < 40; index++) {
    const scenario = randomScenario(pick);
    const estimate = JSON.parse(command(["estimate", "-", "--json"], JSON.stringify(scenario)));
    await app.paste(JSON.stringify(scenario));
    if (estimate.issues) await expect(page.locator(".problems")).toContainText(estimate.issues[0].message);
    else {
      await expect.poll(() => app.value("peak_bytes"), JSON.stringify(scenario)).toBe(estimate.memory.peak_bytes);
      await app.view(pick(["What to change", "Trade-offs", "How it is worked out"]));
    }
  }
});
