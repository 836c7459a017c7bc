namespace onnxruntime {
int Moments(struct OpKernelContext* context);
}
