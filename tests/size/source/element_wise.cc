#include "kernel.h"
namespace onnxruntime {
extern const char kBroadcastTable[700] = {1, 2, 3};
int Broadcast(OpKernelContext* context) { return kBroadcastTable[context->count]; }

template <typename T> struct Add : OpKernel {
  int Compute(OpKernelContext* context) const override { return Broadcast(context) + 1; }
};
template <typename T> struct Mul : OpKernel {
  int Compute(OpKernelContext* context) const override { return Broadcast(context) * 3; }
};
KERNEL(kCpuExecutionProvider_Add_kOnnxDomain_ver7_12_float, Add<float>)
KERNEL(kCpuExecutionProvider_Add_kOnnxDomain_ver13_float, Add<float>)
#ifndef REDUCED
KERNEL(kCpuExecutionProvider_Mul_kOnnxDomain_ver14_float, Mul<float>)
#endif
}
