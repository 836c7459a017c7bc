#include <torch/custom_class.h>
#include <torch/library.h>

namespace {
int64_t same(int64_t x) { return x; }

struct Counter : torch::CustomClassHolder {
  int64_t get() { return 1; }
};
}  // namespace

#define SCALED(name) m.def(TORCH_SELECTIVE_SCHEMA("demo::" #name "(int x) -> int"), same)

TORCH_LIBRARY(demo, m) {
  m.def(TORCH_SELECTIVE_SCHEMA("demo::blur(int x) -> int"));
  m.def(TORCH_SELECTIVE_SCHEMA("demo::blur.wide(int x) -> int"));
  m.def(TORCH_SELECTIVE_SCHEMA("demo::crop"
                               ".box(int x) -> int"),  // TORCH_SELECTIVE_SCHEMA("demo::in_comment()")
        same)
      .def("chained(int x) -> int", same);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::crop(int x) -> int"), same);
  m.def("plain.int(int x) -> int", same);
  m.def(R"(raw(int x) -> int)", same);
  m.def(torch::schema("wrapped(int x) -> int"), same);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::spaced (int x) -> int"), same);
  m.class_<Counter>("Counter").def("get", &Counter::get);
  SCALED(twice);
  SCALED(thrice);
#if 0
  m.def("disabled(int x) -> int", same);
#endif
}

TORCH_LIBRARY_IMPL(demo, CompositeExplicitAutograd, kernels) {
  kernels.impl(TORCH_SELECTIVE_NAME("demo::blur"), same);
  kernels.impl(TORCH_SELECTIVE_NAME("demo::blur.wide"), same);
}
