if(NOT TILEBOUND_TESTS)
  return()
endif()

add_executable(example_saxpy saxpy.c)
target_compile_options(example_saxpy PRIVATE -pedantic-errors)
target_link_libraries(example_saxpy PRIVATE tilebound)

add_executable(example_row_sums row_sums.cpp)
set_target_properties(example_row_sums PROPERTIES CXX_STANDARD 17)
target_link_libraries(example_row_sums PRIVATE tilebound)

add_subdirectory(gpt2)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(example_spread mpi/spread.cpp)
  set_target_properties(example_spread PROPERTIES CXX_STANDARD 17)
  target_link_libraries(example_spread PRIVATE tilebound MPI::MPI_CXX)
endif()
