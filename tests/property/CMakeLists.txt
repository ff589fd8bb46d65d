# Outside lib/tilebound, so that only the test which names its folder finds it.
add_library(planted_plugin MODULE planted_plugin.cpp)
target_link_libraries(planted_plugin PRIVATE tilebound_sdk ${CMAKE_DL_LIBS})
set_target_properties(planted_plugin PROPERTIES
                      OUTPUT_NAME tilebound_planted
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/property)
