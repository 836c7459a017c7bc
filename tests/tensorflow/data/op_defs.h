// What a pluggable device declares before it includes the generated structs.
#pragma once
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>

namespace tfdml {
struct ArgumentDesc {
  enum class TensorCount { Single, SequenceAttrInt, SequenceAttrList };
  const char* name;
  TensorCount tensor_count;
  const char* sequence_attr_name = nullptr;
};
enum class AttributeType { Type, Int, Float, Bool, String, Shape, Func, Tensor,
                           ListType, ListInt, ListFloat, ListBool, ListString, ListShape, ListFunc, ListTensor };
struct AttributeDesc {
  const char* name;
  AttributeType type;
};
}  // namespace tfdml

#include "op_defs_core.h"
