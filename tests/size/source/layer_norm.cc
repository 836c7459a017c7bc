#include "kernel.h"
#include "moments.h"
namespace onnxruntime {
static const char kEpsilons[3000] = {4, 5, 6};
struct LayerNorm : OpKernel {
  int Compute(OpKernelContext* context) const override { return Moments(context) + kEpsilons[context->count]; }
};
KERNEL(kCpuExecutionProvider_LayerNormalization_kMSDomain_ver1, LayerNorm)
}
