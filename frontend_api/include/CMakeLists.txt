add_library(tilebound_headers INTERFACE)
target_include_directories(tilebound_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

install(FILES tilebound.h tilebound.hpp DESTINATION include)
