#include "kernel.h"
using namespace onnxruntime;
namespace OrtApis {
const OpKernel* Find(int index) {
#ifndef REDUCED
  if (index == 3) return BuildKernelCreateInfo<kCpuExecutionProvider_Mul_kOnnxDomain_ver14_float>();
  if (index == 2) return BuildKernelCreateInfo<kCpuExecutionProvider_LayerNormalization_kMSDomain_ver1>();
#endif
  if (index == 1) return BuildKernelCreateInfo<kCpuExecutionProvider_Add_kOnnxDomain_ver7_12_float>();
  return BuildKernelCreateInfo<kCpuExecutionProvider_Add_kOnnxDomain_ver13_float>();
}
}
extern "C" __attribute__((visibility("default"))) const void* OrtGetApiBase(int index) { return OrtApis::Find(index); }
