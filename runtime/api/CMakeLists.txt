file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_library(tilebound SHARED ${sources})
target_compile_definitions(tilebound PRIVATE TILEBOUND_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilebound PUBLIC tilebound_headers PRIVATE tilebound_launch)
target_link_options(tilebound PRIVATE LINKER:--version-script=${exports},--no-undefined)
set_target_properties(tilebound PROPERTIES LINK_DEPENDS ${exports})

add_library(tilebound::tilebound ALIAS tilebound)
install(TARGETS tilebound EXPORT tilebound DESTINATION lib)
