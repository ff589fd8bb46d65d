cmake_minimum_required(VERSION 3.25)
project(tilebound VERSION 0.1.0 LANGUAGES C CXX)

option(TILEBOUND_TESTS "Build the tests and the benchmarks" OFF)
set(TILEBOUND_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

find_package(fmt REQUIRED)

foreach(folder IN ITEMS
    runtime/support runtime/ir runtime/prover runtime/language runtime/plan
    plugins/abi plugins/sdk runtime/host runtime/compile runtime/launch
    frontend_api/include runtime/api
    backends/debug backends/llvm backends/cpu backends/gpu backends/sim backends/cuda/emit backends/cuda
    frontend_api/cli frontend_api/python frontend_api/examples)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(TILEBOUND_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/benchmarks/CMakeLists.txt)
    add_subdirectory(benchmarks)
  endif()
endif()
