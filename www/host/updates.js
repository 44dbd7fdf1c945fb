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

/** Where service workers are refused (plain HTTP, some private windows), the page just stays online-only. */
export async function keepOffline() {
  const registration = await register();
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

async function register() {
  try {
    return await navigator.serviceWorker.register("service-worker.js");
  } catch {
    return undefined;
  }
}
