# A backend of one's own starts as a copy of this folder:
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#     tilebound conform build/libtilebound_example.so
cmake_minimum_required(VERSION 3.25)
project(tilebound_example LANGUAGES CXX)

if(NOT TARGET tilebound::sdk)
  find_package(tilebound 0.1 REQUIRED)
endif()

tilebound_add_plugin(example plugin.cpp c_source.cpp c_arithmetic.cpp c_toolchain.cpp)
target_link_libraries(plugin_example PRIVATE tilebound::sdk ${CMAKE_DL_LIBS})
