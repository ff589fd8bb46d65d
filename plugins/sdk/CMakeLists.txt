tilebound_library(sdk abi ir support)

# tilebound_plugin(cuda gpu) makes two targets from the folder's sources. The module plugin_cuda is
# plugin.cpp, and becomes lib/tilebound/libtilebound_cuda.so. The rest is the static library
# tilebound_cuda, which uses the SDK and tilebound_gpu, and which tests may link.
function(tilebound_plugin name)
  tilebound_library(${name} sdk ${ARGN})
  get_target_property(sources tilebound_${name} SOURCES)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/plugin.cpp)
  set_target_properties(tilebound_${name} PROPERTIES SOURCES "${sources}")

  set(exports ${PROJECT_SOURCE_DIR}/plugins/abi/exports.map)
  add_library(plugin_${name} MODULE plugin.cpp)
  target_link_libraries(plugin_${name} PRIVATE tilebound_${name})
  # The build id is part of the key of every cache entry that the plugin makes.
  target_link_options(plugin_${name} PRIVATE
                      LINKER:--version-script=${exports},--no-undefined,--build-id)
  set_target_properties(plugin_${name} PROPERTIES
                        OUTPUT_NAME tilebound_${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tilebound
                        LINK_DEPENDS ${exports})
  add_dependencies(plugins plugin_${name})
  install(TARGETS plugin_${name} LIBRARY DESTINATION lib/tilebound)
endfunction()

add_custom_target(plugins)
