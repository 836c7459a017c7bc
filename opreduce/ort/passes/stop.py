"""What rewritten code calls where something was left out: an error that names it."""

PRELUDE = """\
#ifndef OPREDUCE_LEFT_OUT
#define OPREDUCE_LEFT_OUT
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
[[noreturn]] __attribute__((noinline, cold)) inline void opreduce_left_out(const char* what) {
#if defined(__cpp_exceptions)
  throw std::runtime_error(std::string("opreduce left this out of the build: ") + what);
#else
  std::fprintf(stderr, "opreduce left this out of the build: %s\\n", what);
  std::abort();
#endif
}
#endif
"""


def call(what: str) -> str:
    """`what` is made of C++ names, so it needs no escaping."""
    return f'::opreduce_left_out("{what}")'
