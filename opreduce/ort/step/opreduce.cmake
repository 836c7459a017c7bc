# Written by opreduce. Name this file as CMAKE_PROJECT_onnxruntime_INCLUDE.
if(NOT opreduce_is_upgraded)
  include_guard(GLOBAL)
  foreach(opreduce_chained IN LISTS OPREDUCE_PROJECT_INCLUDE)
    include("${opreduce_chained}")
  endforeach()
endif()

# CMake remembers this file. A later command that turns the reduction off, and does not name the file again, as
# build.py without a config does, gets a whole build. Naming a variable on the command line resets its help text.
set(opreduce_mark "Remembered from an earlier command")
get_property(opreduce_help CACHE CMAKE_PROJECT_onnxruntime_INCLUDE PROPERTY HELPSTRING)
if(opreduce_help STREQUAL opreduce_mark AND NOT onnxruntime_REDUCED_OPS_BUILD)
  message(STATUS "opreduce: skipped, since onnxruntime_REDUCED_OPS_BUILD was turned off")
  return()
elseif(DEFINED CACHE{CMAKE_PROJECT_onnxruntime_INCLUDE})
  set_property(CACHE CMAKE_PROJECT_onnxruntime_INCLUDE PROPERTY HELPSTRING "${opreduce_mark}")
endif()
set(onnxruntime_REDUCED_OPS_BUILD ON CACHE BOOL "Reduced by opreduce" FORCE)

# The runtime builds the flatbuffers compiler and never runs it.
include("${CMAKE_BINARY_DIR}/op_reduction.local/python.cmake" OPTIONAL)
if(opreduce_skip_flatc)
  set(FLATBUFFERS_BUILD_FLATC OFF)
  set(FLATBUFFERS_BUILD_FLATC OFF CACHE BOOL "")
endif()

# The runtime bundles WebAssembly's static library once, and never again. It must follow each change and repair.
function(opreduce_bundle_after bundle probe)
  if(TARGET "${bundle}")
    get_property(archive TARGET "${bundle}" PROPERTY IMPORTED_LOCATION)
    get_property(is_generated SOURCE "${archive}" PROPERTY GENERATED)
    if(is_generated)
      add_custom_command(OUTPUT "${archive}" APPEND DEPENDS "${probe}")
    endif()
  endif()
endfunction()

set(opreduce_module opreduce.cli.configure)
set(opreduce_described_variables onnxruntime_EXTERNAL_LIBRARIES)

