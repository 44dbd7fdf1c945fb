/** Runs each kind of job in a worker of its own. Only the latest request of a kind is answered. */

/** A worker that has been at an overtaken request for this long is stopped, in milliseconds. */
const PATIENCE = 150;

/**
 * @typedef {object} Request
 * @property {unknown} request
 * @property {(answer?: unknown) => void} resolve
 * @property {(error: unknown) => void} reject
 */

/** @typedef {(share: number) => void} Progress */
/** @typedef {(job: string, request: unknown, progress: Progress) => unknown} Work */

class Lane {
  /** @type {Worker | undefined} */
  #worker;
  /** @type {Request | undefined} */
  #running;
  /** @type {Request | undefined} */
  #waiting;
  #workersRefused = false;
  /** Whether a worker has been stopped since the last answer. The next then waits for a pause in the typing. */
  #isSlow = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {string} job
   * @param {() => Worker} startWorker
   * @param {Work} work It runs here for a host whose own policy forbids workers.
   * @param {Progress} progress
   */
  constructor(job, startWorker, work, progress = () => {}) {
    this.job = job;
    this.startWorker = startWorker;
    this.work = work;
    this.progress = progress;
  }

  close() {
    this.#worker?.terminate();
  }

  /** @param {unknown} request */
  ask(request) {
    const overtaken = this.#running;
    overtaken?.resolve();
    this.#waiting?.resolve();
    if (overtaken) setTimeout(() => this.#running === overtaken && this.#giveUp(), PATIENCE);
    // Once the edit is painted, so that on few cores the work does not compete with that.
    requestAnimationFrame(() => this.#nextSoon());
    return new Promise((resolve, reject) => {
      this.#waiting = { request, resolve, reject };
    });
  }

  #nextSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#next(), this.#isSlow ? 2 * PATIENCE : 0);
  }

  #giveUp() {
    this.#isSlow = true;
    this.#replaceWorker();
  }

  #next() {
    const next = this.#waiting;
    if (this.#running || !next) return;
    this.#waiting = undefined;
    if (this.#workersRefused) return next.resolve(this.work(this.job, next.request, this.progress));
    this.#running = next;
    try {
      this.#worker ??= this.#listeningWorker();
      this.#worker.postMessage({ job: this.job, request: next.request });
    } catch {
      this.#doWithoutWorkers();
    }
  }

  #listeningWorker() {
    const worker = this.startWorker();
    worker.onerror = () => this.#doWithoutWorkers();
    worker.onmessage = ({ data }) => {
      if ("progress" in data) return this.progress(data.progress);
      if (data.failure) {
        this.#running?.reject(new Error(data.failure));
        // After a panic its wasm cannot be trusted.
        return this.#replaceWorker();
      }
      this.#running?.resolve(data.answer);
      [this.#running, this.#isSlow] = [undefined, false];
      this.#nextSoon();
    };
    return worker;
  }

  #replaceWorker() {
    this.#worker?.terminate();
    this.#worker = this.#running = undefined;
    this.#nextSoon();
  }

  #doWithoutWorkers() {
    this.#workersRefused = true;
    this.#waiting ??= this.#running;
    this.#replaceWorker();
  }
}

/**
 * @param {WebAssembly.Module} module
 * @param {Work} work
 */
export function workers(module, work) {
  // A page on disk can start a worker from no other address.
  const url = URL.createObjectURL(new Blob([WORKER_SCRIPT], { type: "text/javascript" }));
  const startWorker = () => {
    const worker = new Worker(url);
    worker.postMessage({ module });
    return worker;
  };
  /** @type {Record<string, Lane>} */
  const lanes = {};
  return {
    /** @type {(job: string, request: unknown) => Promise<unknown>} */
    ask(job, request) {
      lanes[job] ??= new Lane(job, startWorker, work);
      return lanes[job].ask(request);
    },
    /** @type {(job: string, request: unknown, progress: Progress) => Promise<unknown>} */
    askOnce(job, request, progress) {
      const lane = new Lane(job, startWorker, work, progress);
      return lane.ask(request).finally(() => lane.close());
    },
  };
}
