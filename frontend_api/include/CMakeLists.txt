add_library(tilebound_headers INTERFACE)
target_include_directories(tilebound_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
set_target_properties(tilebound_headers PROPERTIES EXPORT_NAME headers)

install(TARGETS tilebound_headers EXPORT tilebound INCLUDES DESTINATION include)
install(FILES tilebound.h tilebound.hpp DESTINATION include)
