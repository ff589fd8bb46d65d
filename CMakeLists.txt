cmake_minimum_required(VERSION 3.25)
project(tilebound VERSION 0.1.0 LANGUAGES C CXX)

option(TILEBOUND_TESTS "Build the tests and the benchmarks" OFF)
set(TILEBOUND_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)
include(cmake/Targets.cmake)
include(cmake/Fmt.cmake)

add_subdirectory(runtime/support)
add_subdirectory(runtime/ir)
add_subdirectory(runtime/prover)
add_subdirectory(runtime/language)
add_subdirectory(runtime/plan)

add_subdirectory(plugins/abi)
add_subdirectory(plugins/sdk)

add_subdirectory(runtime/host)
add_subdirectory(runtime/compile)
add_subdirectory(runtime/launch)
add_subdirectory(frontend_api/include)
add_subdirectory(runtime/api)

add_subdirectory(backends/debug)
add_subdirectory(backends/llvm)
add_subdirectory(backends/cpu)
add_subdirectory(backends/gpu)
add_subdirectory(backends/sim)
add_subdirectory(backends/cuda/emit)
add_subdirectory(backends/cuda)
add_subdirectory(backends/hip/emit)
add_subdirectory(backends/hip)

add_subdirectory(plugins/conformance)
add_subdirectory(frontend_api/cli)
add_subdirectory(frontend_api/python)
add_subdirectory(frontend_api/examples)

include(cmake/Install.cmake)

if(TILEBOUND_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
