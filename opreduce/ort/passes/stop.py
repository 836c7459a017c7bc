"""What rewritten code calls where something was left out: an error that names it."""

# Android discards an app's stderr. Its syslog writes to logcat, and is in libc, so no link needs another library.
# <syslog.h> is not included, since its LOG_ macros could meet the file's own names. 3 is its LOG_ERR.
PRINT = """\
#ifndef OPREDUCE_PRINT
#include <cstdio>
#ifdef __ANDROID__
extern "C" void syslog(int, const char*, ...);
#define OPREDUCE_PRINT(...) (::syslog(3, __VA_ARGS__), std::fprintf(stderr, __VA_ARGS__))
#else
#define OPREDUCE_PRINT(...) std::fprintf(stderr, __VA_ARGS__)
#endif
#endif
"""
_STOP = """\
#ifndef OPREDUCE_LEFT_OUT
#define OPREDUCE_LEFT_OUT
#include <cstdlib>
#include <stdexcept>
#include <string>
[[noreturn]] __attribute__((noinline, cold)) inline void opreduce_left_out(const char* what) {
#if defined(__cpp_exceptions)
  throw std::runtime_error(std::string("opreduce left this out of the build: ") + what);
#else
  OPREDUCE_PRINT("opreduce left this out of the build: %s\\n", what);
  std::abort();
#endif
}
#endif
"""
PRELUDE = PRINT + _STOP


def call(what: str) -> str:
    """`what` is made of C++ names, so it needs no escaping."""
    return f'::opreduce_left_out("{what}")'
