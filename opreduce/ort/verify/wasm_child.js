// Runs one model in a WebAssembly build, under node, through the functions of onnxruntime/wasm/api.h.
// wasm_api.py writes the request into a folder, and reads the outcome there. The process is short, so only the session
// is released. This file has no `require` or static import, so it runs whatever a package.json above it says.
"use strict";

const STRING = 8;
const WORD = 4; // a pointer or a size_t
const ALL_OPTIMIZATIONS = 99;
const SEQUENTIAL = 0;
const LOG_ERRORS = 3;
const THREADS = 2; // a build without threads ignores it
const ON_CPU = 1; // releases before 1.17 lack this last argument, and ignore it

let fs, ort, anyByte;
let stage = "start";
const folder = process.argv[2];

class Refusal extends Error {}

// Each stage is noted first, as any of them may end the process.
function note(ending, facts = {}) {
  fs.writeFileSync(`${folder}/outcome.new`, JSON.stringify({ stage, ending, ...facts }));
  fs.renameSync(`${folder}/outcome.new`, `${folder}/outcome`);
}

// An orderly exit would wait for the library's threads, and for many seconds for node's optimizing compiler.
function finish(ending, facts) {
  note(ending, facts);
  process.kill(process.pid, "SIGKILL");
}

function enter(next) {
  stage = next;
  note("crash");
}

// A build with threads renews its views of a grown memory only when its own code reads it.
function heap() {
  anyByte ??= ort._malloc(1);
  ort.UTF8ToString(anyByte, 1);
  return Buffer.from(ort.HEAPU8.buffer);
}

function put(bytes) {
  const at = ort._malloc(bytes.length || 1) >>> 0;
  if (!at) throw new Refusal(`WebAssembly's memory has no room for ${bytes.length} more bytes`);
  heap().set(bytes, at);
  return at;
}

const putWords = (words) => put(new Uint8Array(Uint32Array.from(words).buffer));
const putTexts = (texts) => putWords(texts.map((hex) => put(Buffer.from(`${hex}00`, "hex"))));
const room = (count) => putWords(Array(count).fill(0));

function wordsAt(at, count) {
  const memory = heap();
  return Array.from({ length: count }, (_, index) => memory.readUInt32LE(at + index * WORD));
}

function refuse() {
  const found = room(2);
  ort._OrtGetLastError(found, found + WORD);
  const [code, message] = wordsAt(found, 2);
  throw new Refusal(ort.UTF8ToString(message) || `error code ${code}`);
}

const checkHandle = (handle) => handle || refuse();
const checkCode = (code) => code && refuse();

async function start({ loader, library }) {
  const make = (await import(loader)).default;
  // A loader heeds one or both of these two ways to give it the library.
  const locateFile = (name, beside) => (name.endsWith(".wasm") ? library : beside + name);
  ort = await make({ wasmBinary: fs.readFileSync(library), locateFile, numThreads: THREADS });
  if (ort.PTR_SIZE === 8) throw new Refusal("opreduce cannot run 64-bit WebAssembly");
  checkCode(ort._OrtInit(THREADS, LOG_ERRORS));
  ort.asyncInit?.();
}

async function load({ model, weights }) {
  for (const [name, path] of weights) {
    if (!ort.mountExternalData) throw new Refusal("this build cannot read external data");
    ort.mountExternalData(name, fs.readFileSync(path));
  }
  const options = checkHandle(
    ort._OrtCreateSessionOptions(ALL_OPTIMIZATIONS, true, true, SEQUENTIAL, false, 0, 0, LOG_ERRORS, 0, 0),
  );
  const bytes = fs.readFileSync(model);
  return checkHandle(await ort._OrtCreateSession(put(bytes), bytes.length, options));
}

function writeTensor({ element, shape, strings, file }) {
  const bytes = fs.readFileSync(file);
  const [data, length] = element === STRING ? [putTexts(strings), strings.length * WORD] : [put(bytes), bytes.length];
  return checkHandle(ort._OrtCreateTensor(element, data, length, putWords(shape), shape.length, ON_CPU));
}

function readTensor(handle, file, bits) {
  const found = room(4);
  checkCode(ort._OrtGetTensorData(handle, found, found + WORD, found + 2 * WORD, found + 3 * WORD));
  const [element, data, dimensions, rank] = wordsAt(found, 4);
  const shape = wordsAt(dimensions, rank);
  const count = shape.reduce((product, size) => product * size, 1);
  if (element !== STRING && !bits[element]) throw new Refusal(`opreduce cannot read element type ${element}`);
  const starts = element === STRING ? wordsAt(data, count) : [];
  const memory = heap();
  // The strings lie end to end, and only the last one is closed by a zero.
  const end = (index) => starts[index + 1] ?? memory.indexOf(0, starts[index]);
  const strings = starts.map((at, index) => memory.toString("hex", at, end(index)));
  fs.writeFileSync(file, memory.subarray(data, data + Math.ceil((count * (bits[element] ?? 0)) / 8)));
  return { element, shape, strings, file };
}

async function run(session, { inputNames, inputs, outputNames, bits }) {
  const count = outputNames.length;
  const results = room(count);
  const feeds = [putTexts(inputNames), putWords(inputs.map(writeTensor)), inputs.length];
  const options = checkHandle(ort._OrtCreateRunOptions(LOG_ERRORS, 0, false, 0));
  checkCode(await ort._OrtRun(session, ...feeds, putTexts(outputNames), count, results, options));
  return wordsAt(results, count).map((handle, index) => readTensor(handle, `${folder}/output${index}`, bits));
}

async function main() {
  fs = await import("node:fs");
  const request = JSON.parse(fs.readFileSync(`${folder}/request`, "utf8"));
  enter("start");
  await start(request);
  enter("load");
  const session = await load(request);
  enter("run");
  const outputs = await run(session, request);
  enter("release");
  ort._OrtReleaseSession(session);
  finish("done", { outputs });
}

function fail(error) {
  const isCpp = typeof error === "number" || error instanceof WebAssembly.Exception;
  const cause = isCpp ? "a C++ exception that this build does not catch" : String(error?.message ?? error);
  if (error instanceof Refusal || stage === "start") finish("error", { cause });
  else finish("crash", { cause: cause.startsWith("Aborted(") ? "abort" : cause }); // an abort has printed its cause
}

process.on("uncaughtException", fail);
main().catch(fail);
