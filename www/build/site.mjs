/**
 * Trunk's post-build hook: turns its output into the site, the single file and the module for programs.
 *
 * The page carries its style and script inline, allowed by their hashes, and names the wasm by its content.
 * So no cache can pair the script of one build with the wasm of another.
 */

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { hostedPage, singleFile } from "../host/template.js";
import { bundle, source } from "./bundle.mjs";
import { measureScript } from "./measure.mjs";

const staging = process.env.TRUNK_STAGING_DIR;
if (!staging) throw new Error("Trunk runs this script: use ./dev build");
process.chdir(staging);

/** @param {string | Buffer} content */
const integrity = (content) => `sha256-${createHash("sha256").update(content).digest("base64")}`;

/** @param {(string | Buffer)[]} contents */
const shortHash = (contents) => createHash("sha256").update(contents.map(integrity).join()).digest("hex").slice(0, 16);

function readTemplate() {
  const icon = `data:image/svg+xml,${encodeURIComponent(readFileSync(source("icon.svg"), "utf8").trim())}`;
  return readFileSync("index.html", "utf8")
    .replace("{{icon}}", icon)
    .replace(/\s*\n\s*/g, "\n");
}

/**
 * @param {string} bindings
 * @returns {Promise<import("../host/template.js").Code>}
 */
async function pageCode(bindings) {
  const template = readTemplate();
  const style = await bundle("styles/index.css");
  const worker = await bundle("worker.js", { bindings, format: "iife" });
  // esbuild escapes `</script`, but after `<!--` a browser would read past the real end of the script.
  const script = await bundle("boot.js", { bindings, constants: { PAGE_TEMPLATE: template, WORKER_SCRIPT: worker } });
  if (script.includes("<!--")) throw new Error("index.html and the page's script must hold no HTML comment");
  const policy = [
    "default-src 'none'",
    `script-src '${integrity(script)}' 'wasm-unsafe-eval'`,
    `style-src '${integrity(style)}'`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    // Last, since the hosted page adds to it.
    "worker-src blob:",
  ].join("; ");
  return { template, policy, style, script };
}

const [wasm, bindings] = [readFileSync("page_bg.wasm"), resolve("page.js")];
writeFileSync("measure.py", measureScript());

const code = await pageCode(bindings);
const wasmUrl = `page-${shortHash([wasm])}.wasm`;
const extras = ["accuracy.json", "measure.py", ...readdirSync("schema").map((name) => `schema/${name}`)];
const kept = [source("service-worker.js"), ...extras].map((path) => readFileSync(path));
const version = shortHash([...Object.values(code), wasm, ...kept]);
const release = { version, wasm: { url: wasmUrl, integrity: integrity(wasm) }, extras };

const files = {
  "index.html": hostedPage(code, wasmUrl, version),
  [wasmUrl]: wasm,
  "service-worker.js": await bundle("service-worker.js", { constants: { RELEASE: release }, format: "iife" }),
  "recompute-tax.html": singleFile(code, wasm.toString("base64"), "", readFileSync("accuracy.json", "utf8")),
  "recompute-tax.mjs": await bundle("api.js", {
    bindings: resolve("module.js"),
    constants: { WASM_BASE64: readFileSync("module_bg.wasm").toString("base64") },
  }),
};
const leftovers = readdirSync(".").filter((name) => /^((page|module)(\.js|_bg)|snippets)/.test(name));
for (const name of leftovers) rmSync(name, { recursive: true });
for (const [name, content] of Object.entries(files)) writeFileSync(name, content);
