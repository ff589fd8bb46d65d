find_package(nlohmann_json REQUIRED)

add_library(stand_in_hip SHARED stand_in_hip.cpp code_object.cpp)
target_include_directories(stand_in_hip PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(stand_in_hip PRIVATE -O0)
target_link_libraries(stand_in_hip PRIVATE nlohmann_json::nlohmann_json)
# It has the name of the runtime in PyTorch's wheels.
set_target_properties(stand_in_hip PROPERTIES
                      OUTPUT_NAME amdhip64
                      CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tilebound_test(hip_host tilebound stand_in_hip)
target_compile_definitions(test_hip_host PRIVATE STAND_IN_HIP="$<TARGET_FILE:stand_in_hip>")
add_dependencies(test_hip_host plugin_hip)
