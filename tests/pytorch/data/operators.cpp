#include <torch/csrc/jit/runtime/custom_operator.h>
#include <torch/csrc/jit/runtime/operator.h>

namespace torch::jit {
namespace {
void nothing(Stack&) {}
constexpr auto kAliases = c10::AliasAnalysisKind::FROM_SCHEMA;

#define TYPED(op, type) OperatorGenerator(TORCH_SELECTIVE_SCHEMA(#op "." #type "(" #type " a) -> " #type), nothing, kAliases)
#define NUMERIC(op) TYPED(op, int), TYPED(op, float)

RegisterOperators operators({
    OperatorGenerator(TORCH_SELECTIVE_SCHEMA("jitdemo::size(int a) -> int"), nothing, kAliases),
    OperatorGenerator(
        TORCH_SELECTIVE_SCHEMA("jitdemo::size.list(int[] a) -> int"), [](Stack& stack) { stack.clear(); }, kAliases),
    OperatorGenerator("jitdemo::generated(int a) -> int", nothing, kAliases),
    Operator("jitdemo::direct.int(int a) -> int", nothing, kAliases),
    NUMERIC(jitdemo::negate),
});
}  // namespace
}  // namespace torch::jit
