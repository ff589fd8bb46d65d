add_library(tilebound_abi INTERFACE)
target_include_directories(tilebound_abi INTERFACE ${PROJECT_SOURCE_DIR})

install(FILES tilebound_plugin.h DESTINATION include)
