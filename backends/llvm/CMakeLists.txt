# LLVM is linked statically and exports nothing, so it cannot meet another LLVM in the process.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_includes
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles
                        orcjit passes x86codegen aarch64codegen
                OUTPUT_VARIABLE llvm_archives
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)

tilebound_library(llvm ir support)
target_include_directories(tilebound_llvm SYSTEM PUBLIC ${llvm_includes})
target_link_libraries(tilebound_llvm PRIVATE ${llvm_archives} z zstd)
