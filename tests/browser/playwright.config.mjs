import { defineConfig } from "@playwright/test";
import { CHROMIUM } from "../support/browsers.mjs";
import { serve } from "../support/server.mjs";

// Playwright reads this file in its main process first, and the workers inherit the address.
// A free port lets several runs share a machine.
process.env.SITE_URL ??= (await serve()).url;

export default defineConfig({
  testMatch: "*.spec.mjs",
  outputDir: "../test-results",
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  workers: 2,
  timeout: 60_000,
  expect: { timeout: 10_000 },
  use: {
    // The site lies under a sub-path, so specs open "./" and never "/".
    baseURL: process.env.SITE_URL,
    launchOptions: CHROMIUM,
    actionTimeout: 15_000,
    viewport: { width: 1280, height: 720 },
    screenshot: "only-on-failure",
  },
});
