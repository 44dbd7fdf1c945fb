/** How to start each browser. ./dev sets CHROMIUM and FIREFOX; without them, PATH is searched. */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

function onPath(...names) {
  const folders = process.env.PATH.split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
}

/** Launch options for Playwright. */
export const CHROMIUM = {
  executablePath: process.env.CHROMIUM || onPath("chromium", "chromium-browser", "google-chrome"),
  args: ["--disable-quic"],
};

/** Playwright drives only its own patched Firefox; Puppeteer drives a stock one, over WebDriver BiDi. */
export async function launchFirefox(options = {}) {
  const { launch } = await import("puppeteer-core");
  const executablePath = process.env.FIREFOX || onPath("firefox", "firefox-esr");
  return launch({ browser: "firefox", executablePath, timeout: 120_000, ...options });
}
