find_package(Boost 1.74 CONFIG REQUIRED)
# These two are used as headers alone, so that the library does not need them installed.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

tilebound_library(host abi support)
target_include_directories(tilebound_host SYSTEM PRIVATE
                           ${TOMLPLUSPLUS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(tilebound_host PRIVATE XXH_INLINE_ALL)
target_link_libraries(tilebound_host PRIVATE Boost::headers ${CMAKE_DL_LIBS})
