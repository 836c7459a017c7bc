// Offers the WebAssembly API without WebAssembly. Each output is the input of the same place. FAKE_FAULT picks a fault.
async function fakeRuntime({ wasmBinary }) {
  const fault = process.env.FAKE_FAULT;
  const ort = { HEAPU8: new Uint8Array(64) };
  const memory = () => Buffer.from(ort.HEAPU8.buffer);
  const word = (at, index = 0) => memory().readUInt32LE(at + 4 * index);
  const setWord = (at, value) => memory().writeUInt32LE(value, at);
  const textAt = (at) => memory().subarray(at, memory().indexOf(0, at));
  const tensors = [null];
  const mounted = {};
  let lastError = 0;

  // Like a memory that grows, it leaves each older view behind.
  ort._malloc = (size) => {
    const old = ort.HEAPU8;
    ort.HEAPU8 = new Uint8Array(old.length + size + (-size & 3));
    ort.HEAPU8.set(old);
    return old.length;
  };
  const put = (bytes) => {
    const at = ort._malloc(bytes.length + 1);
    ort.HEAPU8.set(bytes, at);
    return at;
  };
  const failWith = (message, result) => {
    lastError = put(Buffer.from(message));
    return result;
  };
  const joined = (pointers, count) => {
    const texts = Array.from({ length: count }, (_, index) => textAt(word(pointers, index)));
    const table = ort._malloc(4 * count);
    let at = put(Buffer.concat(texts));
    texts.forEach((text, index) => {
      setWord(table + 4 * index, at);
      at += text.length;
    });
    return table;
  };

  await WebAssembly.compile(wasmBinary);
  return Object.assign(ort, {
    UTF8ToString: (at) => textAt(at).toString(),
    mountExternalData: (name, bytes) => (mounted[name] = bytes.length),
    _OrtInit: () => 0,
    _OrtGetLastError: (_, message) => setWord(message, lastError),
    _OrtCreateSessionOptions: () => 1,
    _OrtCreateRunOptions: () => 1,
    _OrtCreateSession: async () => {
      if (fault === "abort") {
        console.error("no kernel for Relu\nAborted()");
        throw new WebAssembly.RuntimeError("Aborted(). Build with -sASSERTIONS for more info.");
      }
      if (fault === "throw") throw 1234;
      if (fault === "mounted") return failWith(JSON.stringify(mounted), 0);
      return fault === "load" ? failWith("no kernel for Relu", 0) : 1;
    },
    _OrtCreateTensor: (element, data, length, shape, rank) =>
      tensors.push([element, element === 8 ? joined(data, length / 4) : data, shape, rank]) - 1,
    _OrtRun: (session, inputNames, inputs, inputCount, outputNames, outputCount, outputs) => {
      while (fault === "hang");
      if (fault === "crash") throw new WebAssembly.RuntimeError("memory access out of bounds");
      for (let index = 0; index < outputCount; index++) setWord(outputs + 4 * index, word(inputs, index));
      return fault === "run" ? failWith(`type left out of ${textAt(word(outputNames))}`, 9) : 0;
    },
    _OrtGetTensorData: (handle, ...places) => {
      places.forEach((at, index) => setWord(at, tensors[handle][index]));
      return 0;
    },
    _OrtReleaseSession: () => {
      if (fault === "release") throw new WebAssembly.RuntimeError("unreachable");
    },
  });
}
