/**
 * Joins the parts in www/measure into the one measure.py that is served. Run alone, it prints that file.
 *
 * The parts share one namespace there, so their imports of each other are dropped.
 */

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Each part uses only those before it. The first has the script's header and its help. */
const PARTS = [
  "arguments",
  "dependencies",
  "refusals",
  "schema",
  "values",
  "config",
  "scenario",
  "models",
  "recurrence",
  "policies",
  "meters",
  "runs",
  "documents",
  "gpus",
  "records",
  "main",
];

/** @param {string} path From the project's root. */
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

/**
 * @param {string} name
 * @param {number} index
 */
function part(name, index) {
  const code = read(`www/measure/${name}.py`)
    .replace(/^from \.\w+ import (\([^)]*\)|.*)\n/gm, "")
    .replace(
      /Path\("([^"]+\.json)"\)\.read_text\(\)/g,
      (_, path) => `r"""${JSON.stringify(JSON.parse(read(path)))}"""`,
    );
  return index === 0 ? code : code.replace(/^"""(.*)"""/, "# $1");
}

export const measureScript = () => `#!/usr/bin/env python3\n${PARTS.map(part).join("\n\n")}`;

if (process.argv[1] === fileURLToPath(import.meta.url)) process.stdout.write(measureScript());
