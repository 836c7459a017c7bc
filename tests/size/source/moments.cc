#include "kernel.h"
#include "moments.h"
namespace onnxruntime {
int Moments(OpKernelContext* context) { return MlasDot(context->data, Arena::Reserve(context->count)); }
}
