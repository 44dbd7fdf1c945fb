/** The page's wasm travels LZMA-packed, in a custom section of an otherwise empty module. */

// The package's own `decompress` would bring its encoder into the page.
import { Decoder } from "../build/node_modules/lzma1/lib/decoder.js";
import { InputBuffer, OutputBuffer } from "../build/node_modules/lzma1/lib/streams.js";

export const SECTION = "lzma";

/** @param {Uint8Array<ArrayBuffer>} packed */
export async function unpacked(packed) {
  const [section] = WebAssembly.Module.customSections(await WebAssembly.compile(packed), SECTION);
  if (!section) throw new Error("the file is not this app's");
  const output = new OutputBuffer(4 * section.byteLength);
  new Decoder().decompress(new InputBuffer(new Uint8Array(section)), output);
  return new Uint8Array(output.toArray());
}
