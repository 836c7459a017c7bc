# Written by opreduce's build.py hook. CMake remembers this file, so it steps aside in a build that is not reduced.
if(onnxruntime_REDUCED_OPS_BUILD AND EXISTS "${CMAKE_BINARY_DIR}/op_reduction.generated/opreduce.cmake")
  include("${CMAKE_BINARY_DIR}/op_reduction.generated/opreduce.cmake")
else()
  foreach(opreduce_chained IN LISTS OPREDUCE_PROJECT_INCLUDE)
    include("${opreduce_chained}")
  endforeach()
endif()
