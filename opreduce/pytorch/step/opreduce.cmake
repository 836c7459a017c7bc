# Written by opreduce. Name this file as CMAKE_PROJECT_INCLUDE.
if(NOT opreduce_is_upgraded)
  foreach(opreduce_chained IN LISTS OPREDUCE_PROJECT_INCLUDE)
    include("${opreduce_chained}")
  endforeach()
  include_guard(GLOBAL)
  set(opreduce_op_libraries "" CACHE INTERNAL "The op libraries that register only the selected ops")
endif()

set(opreduce_module opreduce.cli.torch_configure)
set(opreduce_described_variables executorch_SOURCE_DIR opreduce_op_libraries)

# ExecuTorch's code generation has no option for a selection that is made elsewhere, so its variable is set for it.
# Only the libraries that register all of a kernel library are reduced. One with a selection of its own keeps that.
function(opreduce_select_ops variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT GEN_LIB_NAME MATCHES "_ops_lib$"
     OR NOT (GEN_FUNCTIONS_YAML OR GEN_CUSTOM_OPS_YAML) OR NOT executorch_SOURCE_DIR)
    return()
  endif()
  file(RELATIVE_PATH folder "${executorch_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  if(folder MATCHES "^(kernels/[a-z]+|configurations)$")
    set(${variable} "${CMAKE_BINARY_DIR}/op_reduction.generated/selected_operators.yaml" PARENT_SCOPE)
    set(opreduce_op_libraries ${opreduce_op_libraries} ${GEN_LIB_NAME} CACHE INTERNAL "")
  endif()
endfunction()
variable_watch(_oplist_yaml opreduce_select_ops)

# ExecuTorch builds the flatbuffers compiler as a project of its own, which takes longer than the kernels that stay.
# Its generators all start with the same header. A first cache entry has that project precompile it.
function(opreduce_precompile_for_flatc)
  if(NOT TARGET flatbuffers_ep OR CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  ExternalProject_Get_Property(flatbuffers_ep BINARY_DIR)
  if(EXISTS "${BINARY_DIR}/CMakeCache.txt")
    return()
  endif()
  file(WRITE "${BINARY_DIR}/CMakeCache.txt" "CMAKE_PROJECT_INCLUDE:FILEPATH=${BINARY_DIR}/opreduce.cmake\n")
  file(WRITE "${BINARY_DIR}/opreduce.cmake" [[
function(opreduce_precompile)
  set(header "${CMAKE_SOURCE_DIR}/include/flatbuffers/idl.h")
  if(TARGET flatc AND EXISTS "${header}")
    get_property(others TARGET flatc PROPERTY SOURCES)
    list(FILTER others EXCLUDE REGEX "src/(idl_|bfbs_gen|flatc|code_generators)")
    set_source_files_properties(${others} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    target_precompile_headers(flatc PRIVATE "${header}")
  endif()
endfunction()
cmake_language(DEFER CALL opreduce_precompile)
]])
endfunction()

