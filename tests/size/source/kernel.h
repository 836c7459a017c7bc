// A miniature runtime with the real one's naming. It needs no headers, so it links for any target.
namespace onnxruntime {
struct OpKernelContext { float* data; int count; };
struct OpKernel { virtual int Compute(OpKernelContext*) const = 0; };
template <typename T> const OpKernel* BuildKernelCreateInfo();
struct Arena { static int Reserve(int); };

class kCpuExecutionProvider_Add_kOnnxDomain_ver7_12_float;
class kCpuExecutionProvider_Add_kOnnxDomain_ver13_float;
class kCpuExecutionProvider_Mul_kOnnxDomain_ver14_float;
class kCpuExecutionProvider_LayerNormalization_kMSDomain_ver1;
}
extern "C" int MlasDot(const float*, int);

#define KERNEL(name, type) \
  template <> const OpKernel* BuildKernelCreateInfo<name>() { static const type kernel{}; return &kernel; }
