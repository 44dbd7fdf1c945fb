/** The changes to a wasm file that wasm-opt has no pass for. It then drops whatever is no longer reached. */

const EXPORT_SECTION = 7;
const CODE_SECTION = 10;
const FUNCTION_NAMES = 1;
/** A body's size, no locals, `unreachable`, `end`. */
const TRAP = Buffer.from([3, 0, 0x00, 0x0b]);

/** Functions of the standard library that never return. */
const PANICS =
  /^(core|alloc|std)\b.*::(panic\w*|\w+_fail(ed|_rt)?|capacity_overflow|handle_(alloc_)?error)(::h\w{16})?$/;

/** @param {Buffer} bytes */
function reader(bytes) {
  let at = 0;
  const number = () => {
    let value = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      const byte = bytes.readUInt8(at++);
      value |= (byte & 0x7f) << shift;
      more = byte > 0x7f;
    }
    return value;
  };
  const sized = () => {
    const size = number();
    at += size;
    return bytes.subarray(at - size, at);
  };
  return { number, sized, done: () => at >= bytes.length };
}

/**
 * @param {number} value
 * @returns {number[]} In LEB128.
 */
const encoded = (value) => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...encoded(value >>> 7)]);

/** @param {Buffer} content */
const withSize = (content) => Buffer.concat([Buffer.from(encoded(content.length)), content]);

/** @param {Buffer} bytes Sections, each an id and its sized content. */
function sectionsOf(bytes) {
  const sections = [];
  for (const read = reader(bytes); !read.done(); ) sections.push({ id: read.number(), content: read.sized() });
  return sections;
}

/** @param {WebAssembly.Module} module */
function functionNames(module) {
  const [section] = WebAssembly.Module.customSections(module, "name");
  const names = section && sectionsOf(Buffer.from(section)).find(({ id }) => id === FUNCTION_NAMES);
  if (!names) throw new Error("the wasm has no function names: the Cargo profile must not strip symbols");
  const read = reader(names.content);
  const entries = Array.from({ length: read.number() }, () => [read.number(), read.sized().toString()]);
  return Object.fromEntries(entries);
}

/**
 * @param {Buffer} wasm
 * @param {number} wanted A section's id.
 * @param {(read: ReturnType<typeof reader>, index: number) => Buffer | undefined} item Reads an item of the section,
 *   and returns what takes its place.
 */
function withItems(wasm, wanted, item) {
  const sections = sectionsOf(wasm.subarray(8)).map(({ id, content }) => {
    if (id !== wanted) return Buffer.concat([Buffer.from([id]), withSize(content)]);
    const read = reader(content);
    const items = Array.from({ length: read.number() }, (_, index) => item(read, index)).filter(
      (kept) => kept !== undefined,
    );
    return Buffer.concat([Buffer.from([id]), withSize(Buffer.concat([Buffer.from(encoded(items.length)), ...items]))]);
  });
  return Buffer.concat([wasm.subarray(0, 8), ...sections]);
}

/**
 * Makes each of Rust's panic functions trap at once. There is no panic hook, so a panic ends in a trap anyway, with
 * its message unseen.
 * @param {Buffer<ArrayBuffer>} wasm
 */
export function withBarePanics(wasm) {
  const module = new WebAssembly.Module(wasm);
  const names = functionNames(module);
  const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === "function").length;
  return withItems(wasm, CODE_SECTION, (read, index) => {
    const body = withSize(read.sized());
    return PANICS.test(names[imported + index] ?? "") ? TRAP : body;
  });
}

/**
 * @param {Buffer} wasm
 * @param {string[]} unwanted
 */
export function withoutExports(wasm, unwanted) {
  return withItems(wasm, EXPORT_SECTION, (read) => {
    const name = read.sized();
    const entry = Buffer.concat([withSize(name), Buffer.from([read.number(), ...encoded(read.number())])]);
    return unwanted.includes(name.toString()) ? undefined : entry;
  });
}

/**
 * A module with the header of `wasm`, and nothing in it but `content`.
 * @param {Buffer} wasm
 * @param {string} name
 * @param {Buffer} content
 */
export function onlyCustomSection(wasm, name, content) {
  const section = withSize(Buffer.concat([withSize(Buffer.from(name)), content]));
  return Buffer.concat([wasm.subarray(0, 8), Buffer.from([0]), section]);
}
