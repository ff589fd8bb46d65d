# The stand-in is written against NVIDIA's header, which thereby checks our own declarations.
find_path(CUDA_HEADER_DIR cuda.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(NOT CUDA_HEADER_DIR)
  message(STATUS "Left out: the tests of the CUDA backend's host side (they need cuda.h)")
  return()
endif()

add_library(stand_in_driver SHARED stand_in_driver.cpp)
target_include_directories(stand_in_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(stand_in_driver SYSTEM PUBLIC ${CUDA_HEADER_DIR})
set_target_properties(stand_in_driver PROPERTIES
                      CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tilebound_test(cuda_host tilebound tilebound_cuda stand_in_driver)
add_dependencies(test_cuda_host plugin_cuda)
target_compile_definitions(test_cuda_host PRIVATE STAND_IN_DRIVER="$<TARGET_FILE:stand_in_driver>")
