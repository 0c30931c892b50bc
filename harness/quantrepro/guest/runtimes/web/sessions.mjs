// Answers the requests of ../wire.py with onnxruntime-web, in Node or in the page.

import { Unsupported, decoded, encoded, message, readMessage } from "./wire.mjs";

// An Identity of one float, at opset 11.
const SMALLEST_MODEL =
  "CAY6NwoQCgF4EgF5IghJZGVudGl0eRIBZ1oPCgF4EgoKCAgBEgQKAggBYg8KAXkSCgoICAESBAoCCAFCBAoAEAs=";
const AsyncFunction = (async () => {}).constructor;

export class Sessions {
  #open = new Map();
  #printed = [];

  /** `read` gives the bytes of a file. Whatever ORT prints from now on goes into the replies. */
  constructor(ort, provider, read) {
    Object.assign(this, { ort, provider, read });
    ort.env.wasm.numThreads = 1;
    for (const level of ["log", "info", "debug", "warn", "error"]) {
      console[level] = (...words) => this.#printed.push(words.join(" "));
    }
  }

  /** Makes ORT load its WebAssembly and find its device, which the first session would pay for. */
  async start() {
    const model = Uint8Array.from(atob(SMALLEST_MODEL), (letter) => letter.charCodeAt(0));
    await this.ort.InferenceSession.create(model, { executionProviders: [this.provider] });
    this.#printed.length = 0;
  }

  async answer(request) {
    const [header, given] = readMessage(request);
    const tensors = [];
    let reply;
    try {
      await this.#free(header.do === "reset" ? [...this.#open.keys()] : (header.free ?? []));
      reply = await this[header.do](header, given, tensors);
    } catch (error) {
      reply = failure(error, header.do, this.#printed);
    }
    const log = this.#printed.splice(0).map((line) => `${line}\n`);
    return message({ ...reply, log: log.join("") }, tensors);
  }

  async open({ session, path, external, optimize, config, throwaway }) {
    const folder = path.replace(/[^/\\]*$/, "");
    const options = { executionProviders: [this.provider], extra: config };
    // Only the verbose log says which nodes went back to the CPU.
    options.logSeverityLevel = throwaway ? 4 : this.provider === "wasm" ? 2 : 0;
    if (!optimize) options.graphOptimizationLevel = "disabled";
    for (const name of external) {
      const data = await this.read(folder + name).catch(() => null); // ORT says that it is missing
      if (data) (options.externalData ??= []).push({ path: name, data });
    }
    this.#open.set(session, await this.ort.InferenceSession.create(await this.read(path), options));
  }

  async run({ session: number, feeds }, given, tensors) {
    const session = this.#open.get(number);
    for (const name in feeds) feeds[name] = decoded(this.ort, feeds[name], given);
    const started = performance.now();
    const results = await session.run(feeds);
    const seconds = (performance.now() - started) / 1000;
    return { outputs: session.outputNames.map((name) => encoded(results[name], tensors)), seconds };
  }

  async script({ source }) {
    await new AsyncFunction("ort", source)(this.ort);
  }

  reset() {}

  async #free(numbers) {
    for (const number of numbers) {
      const session = this.#open.get(number);
      this.#open.delete(number);
      await (session?.release ? session.release() : session?.handler.dispose());
    }
  }
}

export function failure(error, request, printed = []) {
  if (error instanceof Unsupported) return { unsupported: error.message };
  // Some releases let a C++ exception escape as its address.
  const type = typeof error === "number" ? "BareNumber" : (error?.name ?? "Error");
  let said = error?.message ?? `Uncaught ${error}`; // as a console shows it
  // Old releases only print the reason.
  const reason = printed.filter((line) => !/\[[VIW]:onnxruntime/.test(line)).at(-1);
  if (reason && /create a session$|error code = /.test(said)) {
    said += ` ERROR_MESSAGE: ${reason.replace(/^.*\[E:onnxruntime[^\]]*\] /, "")}`;
  }
  // ORT recovers from a model that it refuses with a status. After anything else, its heap or its
  // queue of work may be in any state.
  const restart = !(request === "open" && said.startsWith("Can't create a session"));
  return { error: { type, message: said, functions: [] }, restart };
}
