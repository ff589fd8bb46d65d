# Builds within Tilebound's tree, or by itself against an installed one.
cmake_minimum_required(VERSION 3.25)
project(gpt2 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(tilebound REQUIRED)
endif()
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

add_executable(example_gpt2 checkpoint.cpp main.cpp model.cpp replay.cpp tokenizer.cpp)
target_compile_features(example_gpt2 PRIVATE cxx_std_20)
target_link_libraries(example_gpt2 PRIVATE tilebound::tilebound CLI11::CLI11
                                           nlohmann_json::nlohmann_json PkgConfig::pcre2)
# CLI11 and the JSON library are slow to optimise, and these files run once.
set_source_files_properties(checkpoint.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The kernels are compiled in, as a string literal.
file(READ gpt2.tb kernels)
file(CONFIGURE OUTPUT gpt2.inc CONTENT "R\"kernels(@kernels@)kernels\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpt2.tb)
target_include_directories(example_gpt2 PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Without the CUDA toolkit a decode step still runs on a GPU, but not as one graph.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  set_source_files_properties(replay.cpp PROPERTIES COMPILE_DEFINITIONS GPT2_HAS_CUDA_RUNTIME)
  target_link_libraries(example_gpt2 PRIVATE CUDA::cudart_static)
endif()
