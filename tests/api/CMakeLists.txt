tilebound_test(api tilebound test_plugins)
add_dependencies(test_api plugin_debug)

add_executable(test_c99 c99_test.c)
target_compile_options(test_c99 PRIVATE -std=c99 -pedantic-errors)
target_link_libraries(test_c99 PRIVATE tilebound)
add_dependencies(test_c99 plugin_debug)
add_test(NAME Api.WorksFromC99 COMMAND test_c99)
set_tests_properties(Api.WorksFromC99 PROPERTIES
                     ENVIRONMENT TILEBOUND_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_test(NAME Api.ExportsOnlyItsOwnSymbols
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:tilebound>
                 -DHEADER=${PROJECT_SOURCE_DIR}/frontend_api/include/tilebound.h
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.cmake)
