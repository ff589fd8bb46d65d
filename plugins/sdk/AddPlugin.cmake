# tilebound_add_plugin(acme a.cpp b.cpp) makes the target plugin_acme, whose file is
# libtilebound_acme.so. Link it with tilebound::sdk to write it in C++.
function(tilebound_add_plugin name)
  add_library(plugin_${name} MODULE ${ARGN})
  target_link_libraries(plugin_${name} PRIVATE tilebound::abi)
  # It exports one symbol, so that its libraries cannot clash with others in the process. The build
  # id is part of the key of every cache entry that it makes.
  target_link_options(plugin_${name} PRIVATE
                      "LINKER:--version-script=${tilebound_PLUGIN_EXPORTS},--no-undefined,--build-id")
  set_target_properties(plugin_${name} PROPERTIES
                        OUTPUT_NAME tilebound_${name} LINK_DEPENDS "${tilebound_PLUGIN_EXPORTS}")
endfunction()
