/** The page's side of the service worker: installs it, and offers each new version. */

import { showBanner } from "./dom.js";

/** Lets the app store the edit in progress, then reloads. */
export function flushAndReload() {
  dispatchEvent(new Event("recompute-tax:flush"));
  location.reload();
}

/** @param {ServiceWorkerRegistration} registration */
function offerUpdate(registration) {
  showBanner("A new version of Recompute Tax is ready. Your work is kept.", "Update now", () => {
    const worker = registration.waiting;
    // Another tab has taken the update already.
    if (!worker) return flushAndReload();
    navigator.serviceWorker.addEventListener("controllerchange", flushAndReload);
    worker.postMessage("activate");
  });
}

/**
 * Where service workers are refused (plain HTTP, some private windows), the page just stays online-only.
 * @param {string} url The wasm's.
 * @param {Uint8Array<ArrayBuffer> | undefined} wasm
 */
export async function keepOffline(url, wasm) {
  const registration = await register(url, wasm);
  if (!registration) return;

  const offerIfWaiting = () => {
    // Without a controller this page came straight from the host, and is the newest.
    if (registration.waiting && navigator.serviceWorker.controller) offerUpdate(registration);
  };
  const followInstall = () => registration.installing?.addEventListener("statechange", offerIfWaiting);
  registration.addEventListener("updatefound", followInstall);
  followInstall();
  offerIfWaiting();

  // Browsers look for a new worker on navigation, and this page may stay open for weeks without one.
  addEventListener("focus", () => registration.update().catch(() => {}));
}

/**
 * On a first visit it leaves the wasm for the worker, since a private window's HTTP cache takes no file so large.
 * @param {string} url
 * @param {Uint8Array<ArrayBuffer> | undefined} wasm
 */
async function register(url, wasm) {
  // By this name, the worker deletes the cache once it has its own.
  const handover = `recompute-tax ${new URL("./", location.href)} handover`;
  try {
    if (wasm && !(await navigator.serviceWorker.getRegistration())) {
      const response = new Response(wasm, { headers: { "Content-Type": "application/wasm" } });
      await (await caches.open(handover)).put(url, response);
    }
    return await navigator.serviceWorker.register("service-worker.js");
  } catch {
    await globalThis.caches?.delete(handover).catch(() => {});
    return undefined;
  }
}
