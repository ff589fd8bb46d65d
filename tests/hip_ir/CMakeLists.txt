tilebound_test(hip_emit tilebound_hip_emit)

find_package(Boost CONFIG REQUIRED COMPONENTS context)

# Outside lib/tilebound, so that only the tests which name its folder find it. It reaches the emitter
# through the `hip` plugin, whose LLVM has no generator for the host.
set(emitter ${PROJECT_SOURCE_DIR}/backends/hip/emit)
add_library(sim_amdgpu MODULE intrinsics.cpp plugin.cpp retarget.cpp workgroup.cpp
            ${emitter}/../artifact.cpp ${emitter}/architecture.cpp ${emitter}/print_buffer.cpp)
target_link_libraries(sim_amdgpu PRIVATE
                      tilebound_sdk tilebound_gpu tilebound_llvm tilebound_host Boost::context)
target_compile_definitions(sim_amdgpu PRIVATE HIP_PLUGIN="$<TARGET_FILE:plugin_hip>")
target_link_options(sim_amdgpu PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugins/abi/exports.map,--no-undefined)
add_dependencies(sim_amdgpu plugin_hip)
set_target_properties(sim_amdgpu PROPERTIES
                      OUTPUT_NAME tilebound_sim_amdgpu
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hip_ir)
