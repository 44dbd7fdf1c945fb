/** Packs the page's wasm with LZMA: a fifth smaller than gzip, and as small from a host that does not compress. */

import { compress } from "lzma1";
import { SECTION } from "../host/packed.js";
import { onlyCustomSection } from "./trim.mjs";

/**
 * The result is itself valid wasm, so hosts serve it as such, and a damaged copy fails as such.
 * @param {Buffer} wasm
 */
export const packed = (wasm) => onlyCustomSection(wasm, SECTION, Buffer.from(compress(wasm, 8)));
