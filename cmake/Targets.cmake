# Each folder is one target, made from the sources in it.

# tilebound_library(ir support) makes the static library tilebound_ir, which uses tilebound_support.
function(tilebound_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(tilebound_${name} STATIC ${sources})
  target_include_directories(tilebound_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  list(TRANSFORM ARGN PREPEND tilebound_ OUTPUT_VARIABLE used)
  target_link_libraries(tilebound_${name} PUBLIC ${used})
endfunction()

# tilebound_test(ir tilebound_ir) makes the GoogleTest program test_ir from the folder's *_test.cpp.
function(tilebound_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # Assertion macros are slow to optimise, and the code under test is in the libraries.
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
