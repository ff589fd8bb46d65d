find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilebound_benchmarks ${sources})
target_include_directories(tilebound_benchmarks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilebound_benchmarks PRIVATE
                      tilebound benchmark::benchmark_main ${CMAKE_DL_LIBS})
add_dependencies(tilebound_benchmarks plugins plugin_stub)

add_executable(tilebound_first_launch first_launch/main.cpp)
target_link_libraries(tilebound_first_launch PRIVATE tilebound)
