tilebound_library(hip_emit gpu llvm sdk)

execute_process(COMMAND ${LLVM_CONFIG} --libdir OUTPUT_VARIABLE llvm_libraries
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
target_link_libraries(tilebound_hip_emit PRIVATE
                      ${llvm_libraries}/liblldELF.a ${llvm_libraries}/liblldCommon.a)
tilebound_link_llvm(tilebound_hip_emit amdgpucodegen dtlto lto option)

# At each link, lld registers every code generator, which would triple the plugin's size, and resets
# LLVM's options, which other threads may be reading. Neither matters to the link of an object, and
# nor does the optimiser Polly.
execute_process(COMMAND ${LLVM_CONFIG} --targets-built OUTPUT_VARIABLE llvm_targets
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_targets)
list(REMOVE_ITEM llvm_targets AMDGPU)
set(unwanted _ZN4llvm2cl25ResetAllOptionOccurrencesEv _Z18getPollyPluginInfov
             LLVMInitializeAMDGPUAsmParser)
foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
  list(TRANSFORM llvm_targets REPLACE ".+" "LLVMInitialize\\0${part}" OUTPUT_VARIABLE names)
  list(APPEND unwanted ${names})
endforeach()

list(TRANSFORM unwanted REPLACE ".+" "void __wrap_\\0(void) {}" OUTPUT_VARIABLE definitions)
list(JOIN definitions "\n" definitions)
file(CONFIGURE OUTPUT do_nothing.c CONTENT "${definitions}\n")
target_sources(tilebound_hip_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/do_nothing.c)
list(TRANSFORM unwanted PREPEND LINKER:--wrap=)
target_link_options(tilebound_hip_emit INTERFACE ${unwanted})

# linker.cpp keeps lld's output in memory.
target_link_options(tilebound_hip_emit INTERFACE
                    LINKER:--wrap=_ZN4llvm16FileOutputBuffer6createENS_9StringRefEmj)
