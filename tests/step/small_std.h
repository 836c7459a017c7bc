// As much of the standard library as the miniature runtime uses, for the platforms whose SDK is not installed.
// It never frees memory.
#pragma once

typedef decltype(sizeof 0) size_t;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;

namespace std {
using ::size_t;
extern "C" {
extern struct FILE* stderr;
int fprintf(FILE*, const char*, ...);
int printf(const char*, ...);
int sprintf(char*, const char*, ...);
int snprintf(char*, size_t, const char*, ...);
int puts(const char*);
int strcmp(const char*, const char*);
char* strstr(const char*, const char*);
size_t strlen(const char*);
double atof(const char*);
[[noreturn]] void abort();
}

template <class T, class U> constexpr bool is_same_v = __is_same(T, U);
template <class T> struct is_scalar { static constexpr bool value = __is_scalar(T); };
template <bool, class T, class> struct conditional { using type = T; };
template <class T, class U> struct conditional<false, T, U> { using type = U; };
template <bool B, class T, class U> using conditional_t = typename conditional<B, T, U>::type;

struct string {
  static constexpr size_t npos = ~size_t{0};
  string(const char* given = "") : text(given) {}
  const char* c_str() const { return text; }
  size_t find(const char* part) const { return strstr(text, part) ? strstr(text, part) - text : npos; }
  string& operator+=(string more) {
    char* both = new char[strlen(text) + strlen(more.text) + 1];
    sprintf(both, "%s%s", text, more.text);
    return *this = both;
  }
  const char* text;
};
inline string operator+(string first, string second) { return first += second; }
inline bool operator==(string first, string second) { return !strcmp(first.text, second.text); }
inline bool operator!=(string first, string second) { return !(first == second); }
inline string to_string(double number) {
  char text[400];
  sprintf(text, "%g", number);
  return string() + text;
}

struct exception {
  const char* what() const { return message.c_str(); }
  string message;
};
struct runtime_error : exception {
  explicit runtime_error(string text) : exception{text} {}
};

template <class T> struct initializer_list {
  constexpr initializer_list(const T* from, size_t size) : first(from), count(size) {}
  const T* begin() const { return first; }
  const T* end() const { return first + count; }
  const T* first;
  size_t count;
};

template <class T> struct vector {
  vector() = default;
  vector(initializer_list<T> list) { for (const T& value : list) push_back(value); }
  void push_back(T value) {
    T* longer = new T[count + 1];
    for (size_t at = 0; at < count; ++at) longer[at] = first[at];
    (first = longer)[count++] = value;
  }
  void emplace_back(T value) { push_back(value); }
  const T& operator[](size_t at) const { return first[at]; }
  const T* begin() const { return first; }
  const T* end() const { return first + count; }
  size_t size() const { return count; }
  bool empty() const { return !count; }
  T* first = nullptr;
  size_t count = 0;
};

template <class T> struct unique_ptr {
  explicit unique_ptr(T* given = nullptr) : pointer(given) {}
  template <class U> unique_ptr(unique_ptr<U> other) : pointer(other.pointer) {}
  T* operator->() const { return pointer; }
  T* pointer;
};
template <class T> unique_ptr<T> make_unique() { return unique_ptr<T>(new T); }
}  // namespace std
using std::stderr;
