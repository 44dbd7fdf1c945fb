/** The release build of the command, and the fixtures. */

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const ROOT = new URL("../../", import.meta.url);
export const BINARY = fileURLToPath(new URL("target/release/recompute-tax", ROOT));
export const fixturePath = (name) => fileURLToPath(new URL(`fixtures/${name}`, ROOT));
export const fixture = (name) => readFileSync(fixturePath(name), "utf8");

/** The command's standard output, whatever its exit code. */
export function command(args, input = "") {
  try {
    return execFileSync(BINARY, args, { input, encoding: "utf8", stdio: "pipe" });
  } catch (error) {
    if (!error.status) throw error;
    return error.stdout;
  }
}
