# LLVM is linked statically and exports nothing, so it cannot meet another LLVM in the process.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_includes
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# tilebound_link_llvm(target passes) links the archives of those components, and of what they use.
function(tilebound_link_llvm target)
  execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles ${ARGN}
                  OUTPUT_VARIABLE archives
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(archives)
  list(FILTER archives EXCLUDE REGEX Polly)  # Debian names it, but packages it apart.
  target_link_libraries(${target} PRIVATE ${archives} libz.a libzstd.a)
endfunction()

tilebound_library(llvm ir support)
target_include_directories(tilebound_llvm SYSTEM PUBLIC ${llvm_includes})
tilebound_link_llvm(tilebound_llvm orcjit passes x86codegen aarch64codegen)
