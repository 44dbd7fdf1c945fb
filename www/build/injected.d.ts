/** What the build gives to the scripts that it bundles. */

/** index.html with its gaps still open. Only in the page's script. */
declare const PAGE_TEMPLATE: string;

/** worker.js, bundled. Only in the page's script. */
declare const WORKER_SCRIPT: string;

/** Only in recompute-tax.mjs. */
declare const WASM_BASE64: string;

/** What the service worker keeps. Only there. */
declare const RELEASE: {
  version: string;
  wasm: { url: string; integrity: string };
  extras: string[];
};

/** wasm-bindgen's glue: `mount` and `work` are the `page` binary's, and the rest the `module` binary's. */
declare module "#wasm-bindings" {
  export default function init(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  export function initSync(options: { module: WebAssembly.Module }): unknown;
  export function mount(
    host: {
      embedded: string | undefined;
      reloaded: boolean;
      accuracy(): Promise<string>;
      savedPage(fragment: string): Promise<string>;
      ask(job: string, request: unknown): Promise<unknown>;
      askOnce(job: string, request: unknown, progress: (share: number) => void): Promise<unknown>;
    },
    root: unknown,
  ): void;
  export function work(job: string, request: unknown, progress: (share: number) => void): unknown;
  export function check(record: Uint8Array): unknown;
  type OnRun = (names: string[], contents: Uint8Array[], keys: Uint8Array) => unknown;
  export const load: OnRun;
  export const estimate: OnRun;
  export const plan: OnRun;
  export const diagnose: OnRun;
}
