/** Keeps one whole version of the site, and answers from it until the user takes the next. */

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const { scope } = worker.registration;

// Caches belong to the whole origin, which may host other apps and other copies of this one.
const PREFIX = `recompute-tax ${scope} `;
const CACHE = PREFIX + RELEASE.version;

/**
 * Prefers the copy that the browser has just loaded, but only if it is this version's.
 * Some hosts serve the page only as the folder, others only by name.
 */
async function fetchPage() {
  /** @type {[string, RequestCache][]} */
  const attempts = [
    ["./", "force-cache"],
    ["./", "reload"],
    ["index.html", "reload"],
  ];
  for (const [url, cache] of attempts) {
    const text = await (await fetch(url, { cache })).text();
    // A fresh response, since one that came through a redirect cannot answer a navigation.
    if (text.includes(RELEASE.version)) return new Response(text, { headers: { "Content-Type": "text/html" } });
  }
  throw new Error("the host's page belongs to another version");
}

/** The wasm is named for its content, so any cached copy is right. The hash keeps out a cut or substituted one. */
async function fetchWasm() {
  const { url, integrity } = RELEASE.wasm;
  const loaded = await caches.match(url, { cacheName: `${PREFIX}handover` });
  if (loaded && (await integrityOf(loaded.clone())) === integrity) return loaded;
  return fetch(url, { integrity, cache: "force-cache" }).catch(() => fetch(url, { integrity, cache: "reload" }));
}

/** @param {Response} response */
async function integrityOf(response) {
  const digest = await crypto.subtle.digest("SHA-256", await response.arrayBuffer());
  return `sha256-${btoa(String.fromCharCode(...new Uint8Array(digest)))}`;
}

async function store() {
  const [page, wasm] = await Promise.all([fetchPage(), fetchWasm()]);
  const cache = await caches.open(CACHE);
  await cache.put(RELEASE.wasm.url, wasm);
  await cache.put(scope, page);
  // The app runs without these, so a host that refuses one must not cost it the offline copy.
  await Promise.allSettled(RELEASE.extras.map((url) => cache.add(new Request(url, { cache: "no-cache" }))));
}

async function dropOtherVersions() {
  const others = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(others.map((name) => caches.delete(name)));
}

/**
 * @param {FetchEvent} event
 * @param {string} url
 */
async function answer(event, url) {
  const kept = await caches.match(url, { cacheName: CACHE, ignoreVary: true });
  if (kept) return kept;
  // Another app of this origin may have emptied the caches.
  if (url === scope) event.waitUntil(store().catch(() => {}));
  return fetch(event.request);
}

worker.addEventListener("install", (event) => event.waitUntil(store()));
worker.addEventListener("activate", (event) => event.waitUntil(dropOtherVersions().then(() => worker.clients.claim())));
worker.addEventListener("message", (event) => event.data === "activate" && worker.skipWaiting());
worker.addEventListener("fetch", (event) => {
  const { method, url } = event.request;
  if (method !== "GET" || !url.startsWith(scope)) return;
  const path = url.slice(scope.length).replace(/[?#].*/, "");
  if (path === "" || path === "index.html") event.respondWith(answer(event, scope));
  else if (path === RELEASE.wasm.url || RELEASE.extras.includes(path)) event.respondWith(answer(event, scope + path));
});
