tilebound_add_plugin(flawed flawed_plugin.cpp)
target_link_libraries(plugin_flawed PRIVATE tilebound::sdk ${CMAKE_DL_LIBS})
target_compile_options(plugin_flawed PRIVATE -O0)
set_target_properties(plugin_flawed PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The packaging tests build it, outside the tree. This only tells the linter its flags.
add_subdirectory(${PROJECT_SOURCE_DIR}/plugins/example example EXCLUDE_FROM_ALL)
