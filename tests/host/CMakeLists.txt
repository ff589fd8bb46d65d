# These plugins lie outside lib/tilebound, so only a configuration that names their folder finds them.
set(folder ${PROJECT_BINARY_DIR}/tests/plugins)
add_library(test_plugins INTERFACE)
target_compile_definitions(test_plugins INTERFACE TEST_PLUGIN_FOLDER="${folder}")

function(add_test_plugin name source)
  add_library(plugin_${name} MODULE ${source})
  target_link_libraries(plugin_${name} PRIVATE ${ARGN})
  set_target_properties(plugin_${name} PROPERTIES
                        OUTPUT_NAME tilebound_${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(test_plugins plugin_${name})
endfunction()

add_test_plugin(stub stub_plugin.cpp tilebound_sdk)
foreach(flaw IN ITEMS nameless future short)
  add_test_plugin(${flaw} broken_plugin.c tilebound_abi)
  target_compile_definitions(plugin_${flaw} PRIVATE FLAW_${flaw})
endforeach()

tilebound_test(host tilebound_host test_plugins)
