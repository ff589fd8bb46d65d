tilebound_library(sdk abi ir support)
add_library(tilebound::sdk ALIAS tilebound_sdk)

# Installed, the kit is its static libraries and all the headers that they need, fmt's included.
set(headers include/tilebound/sdk)
foreach(name IN ITEMS sdk ir support fmt)
  set_target_properties(tilebound_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS tilebound_${name} EXPORT tilebound
          ARCHIVE DESTINATION lib/tilebound/sdk INCLUDES DESTINATION ${headers})
endforeach()
target_compile_features(tilebound_sdk INTERFACE cxx_std_20)
foreach(folder IN ITEMS plugins/abi plugins/sdk runtime/ir runtime/support)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/ DESTINATION ${headers}/${folder}
          FILES_MATCHING PATTERN *.h)
endforeach()
install(DIRECTORY $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>/fmt
        DESTINATION ${headers})

set(tilebound_PLUGIN_EXPORTS ${PROJECT_SOURCE_DIR}/plugins/abi/exports.map CACHE INTERNAL "")
include(AddPlugin.cmake)

# tilebound_plugin(cuda gpu) makes two targets from the folder's sources. The module plugin_cuda is
# plugin.cpp, and becomes lib/tilebound/libtilebound_cuda.so. The rest is the static library
# tilebound_cuda, which uses the SDK and tilebound_gpu, and which tests may link.
function(tilebound_plugin name)
  tilebound_library(${name} sdk ${ARGN})
  get_target_property(sources tilebound_${name} SOURCES)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/plugin.cpp)
  set_target_properties(tilebound_${name} PROPERTIES SOURCES "${sources}")

  tilebound_add_plugin(${name} plugin.cpp)
  target_link_libraries(plugin_${name} PRIVATE tilebound_${name})
  set_target_properties(plugin_${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tilebound)
  add_dependencies(plugins plugin_${name})
  install(TARGETS plugin_${name} LIBRARY DESTINATION lib/tilebound)
endfunction()

add_custom_target(plugins)
