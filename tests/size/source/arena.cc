#include "kernel.h"
namespace onnxruntime {
static int zeroed[100000];
int Arena::Reserve(int count) { return zeroed[count]++ + "the arena is out of memory"[count]; }
}
