/** A plain static host: files under a sub-path, and 404 for all else. */

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

export const DIST = fileURLToPath(new URL("../../dist/", import.meta.url));

const SUB_PATH = "/some/sub-path/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".json": "application/json",
  ".wasm": "application/wasm",
};

/**
 * Serves a folder on a free loopback port. `requests` lists the paths asked for, without the sub-path.
 * @param {{ root?: string, gzip?: boolean, headers?: Record<string, string> }} [options]
 * @returns {Promise<{ url: string, requests: string[], close(): Promise<void> }>}
 */
export async function serve({ root = DIST, gzip = false, headers = {} } = {}) {
  const requests = [];
  // As a static host does, it compresses each file once.
  const compressed = {};
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    const inside = pathname.startsWith(SUB_PATH);
    const name = inside ? pathname.slice(SUB_PATH.length) || "index.html" : pathname;
    requests.push(name);
    const body = inside && (await readFile(join(root, name)).catch(() => undefined));
    if (!body) return response.writeHead(404).end("Not found");
    response.writeHead(200, {
      "Content-Type": TYPES[extname(name)] ?? "text/plain",
      ...(gzip && { "Content-Encoding": "gzip" }),
      ...headers,
    });
    if (gzip) compressed[name] ??= gzipSync(body);
    response.end(compressed[name] ?? body);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}${SUB_PATH}`,
    requests,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
