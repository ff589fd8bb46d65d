# tilebound_fmt is fmt as a static library, which distributions do not package.

find_package(fmt REQUIRED)

add_library(tilebound_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
target_compile_definitions(tilebound_fmt PUBLIC
  $<BUILD_INTERFACE:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>>)
target_include_directories(tilebound_fmt SYSTEM PUBLIC
  $<BUILD_INTERFACE:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>>)
