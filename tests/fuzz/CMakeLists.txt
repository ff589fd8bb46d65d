option(TILEBOUND_FUZZ "Build the libFuzzer targets; tests/fuzz/run sets this up" OFF)
if(NOT TILEBOUND_FUZZ)
  return()
endif()

foreach(name IN ITEMS source ir)
  add_executable(fuzz_${name} ${name}_fuzzer.cpp)
  target_link_libraries(fuzz_${name} PRIVATE tilebound_language)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

add_executable(fuzz_bundle bundle_fuzzer.cpp)
target_link_libraries(fuzz_bundle PRIVATE tilebound_compile)
target_link_options(fuzz_bundle PRIVATE -fsanitize=fuzzer)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE tilebound_language)
