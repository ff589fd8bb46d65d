# A user's project, built against the installed tree.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(tilebound 0.1 REQUIRED)

add_executable(saxpy saxpy.c)
target_link_libraries(saxpy PRIVATE tilebound::tilebound)

add_executable(row_sums row_sums.cpp)
target_link_libraries(row_sums PRIVATE tilebound::tilebound)

add_custom_target(check_kernel ALL tilebound::cli check "${tilebound_KERNEL_DIR}/add.tb")
