/** Long random walks. */

import { command, expect, fixture, test } from "../support/app.mjs";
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
      await app.click(pick(["Explore", "Report", "Records"]));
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
      await app.view(pick(["What to type", "Trade-off", "Formulas"]));
    }
  }
});
