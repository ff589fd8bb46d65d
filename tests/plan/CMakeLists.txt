tilebound_test(plan tilebound_plan tilebound_language)
target_compile_definitions(test_plan PRIVATE
                           TILEBOUND_SAFETY_CASES="${CMAKE_CURRENT_SOURCE_DIR}/safety")
