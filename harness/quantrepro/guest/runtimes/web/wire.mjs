// The messages of ../wire.py, for Node and for the page.

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};

/** JavaScript's API has no way to pass this value in or out. */
export class Unsupported extends Error {}

export function message(header, tensors = []) {
  const text = new TextEncoder().encode(JSON.stringify(header));
  const data = new Uint8Array(tensors.reduce((sum, each) => sum + each.length, 4 + text.length));
  new DataView(data.buffer).setUint32(0, text.length, true);
  let end = 4;
  for (const part of [text, ...tensors]) {
    data.set(part, end);
    end += part.length;
  }
  return data;
}

export function readMessage(data) {
  const end = 4 + new DataView(data.buffer, data.byteOffset).getUint32(0, true);
  return [JSON.parse(new TextDecoder().decode(data.subarray(4, end))), data.subarray(end)];
}

export function encoded({ type, dims, data }, tensors) {
  if (type === "string") return { type, shape: dims, strings: data };
  if (!ARRAYS[type]) throw new Unsupported(`an output of type ${type} cannot be compared`);
  const start = tensors.reduce((sum, each) => sum + each.length, 0);
  tensors.push(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return { type, shape: dims, start, bytes: data.byteLength };
}

export function decoded(ort, value, tensors) {
  if (value?.strings) return new ort.Tensor("string", value.strings, value.shape);
  if (!ARRAYS[value?.type]) throw new Unsupported("onnxruntime-web takes only plain tensors");
  const bytes = new Uint8Array(tensors.subarray(value.start, value.start + value.bytes));
  const tensorOf = (array) => new ort.Tensor(value.type, new array(bytes.buffer), value.shape);
  try {
    return tensorOf(ARRAYS[value.type]);
  } catch (error) {
    if (value.type !== "float16") throw error;
    return tensorOf(Uint16Array); // some releases take only the bits
  }
}
