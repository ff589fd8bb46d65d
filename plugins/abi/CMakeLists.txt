add_library(tilebound_abi INTERFACE)
add_library(tilebound::abi ALIAS tilebound_abi)
target_include_directories(tilebound_abi INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
set_target_properties(tilebound_abi PROPERTIES EXPORT_NAME abi)

install(TARGETS tilebound_abi EXPORT tilebound INCLUDES DESTINATION include)
install(FILES tilebound_plugin.h DESTINATION include)
