/* Stands in for a broken ONNX Runtime. It gives two zeros for any model, and fails as FAKE_FAULT says. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static float data[64], zeros[2];

static int fault(const char* name) { return getenv("FAKE_FAULT") && !strcmp(getenv("FAKE_FAULT"), name); }
static const char* message(const char* status) { return status; }
static const char* left_out(void) { return "this entry was left out"; }

static const char* create_env(int level, const char* id, void** out) {
  const char* off = getenv("ORT_DISABLE_TELEMETRY");
  if (fault("start")) raise(SIGILL);
  return off && !strcmp(off, "1") ? NULL : "telemetry is on";
}

static const char* create_session(void* env, const char* path, void* options, void** out) {
  if (fault("abort")) {
    fputs("no kernel for Relu\n", stderr);
    abort();
  }
  if (fault("load") || fault("exit")) puts("noise on standard output");
  return fault("load") ? "no kernel for Relu" : NULL;
}

static const char* run(void* session, void* options, void* names, void* in, size_t n, void* wanted, size_t m, void** out) {
  if (fault("crash")) raise(SIGSEGV);
  if (fault("exit")) exit(0);
  while (fault("hang")) sleep(1);
  out[0] = zeros;
  return fault("run") ? "type left out" : NULL;
}

static void release_session(void* session) {
  if (fault("release")) raise(SIGSEGV);
}

static void* create_tensor(void* allocator, void* shape, size_t rank, int type, void** out) { *out = data; return NULL; }
static void* same(void* value, void** out) { *out = value; return NULL; }
static void* element_type(void* info, int* out) { *out = 1; return NULL; }
static void* rank(void* info, size_t* out) { *out = 1; return NULL; }
static void* dimensions(void* info, int64_t* out, size_t count) { *out = fault("shape") ? 1 : 2; return NULL; }
static void* allocator(void** out) { return NULL; }

static void* table[200] = {
    [2] = message, [3] = create_env, [6] = left_out, [7] = create_session, [9] = run, [48] = create_tensor, [51] = same,
    [60] = element_type, [61] = rank, [62] = dimensions, [65] = same, [78] = allocator, [95] = release_session};

static void* get_api(uint32_t version) { return table; }
static const char* get_version(void) { return "0.1"; }
static void* base[] = {get_api, get_version};

#ifdef UNDEFINED
extern int missing_kernel;
int uses_it(void) { return missing_kernel; }
#endif
#ifndef OTHER_LIBRARY
void* OrtGetApiBase(void) { return base; }
#endif
