find_package(TBB REQUIRED)

tilebound_plugin(cpu llvm)
target_link_libraries(tilebound_cpu PRIVATE TBB::tbb)
target_link_options(plugin_cpu PRIVATE LINKER:--as-needed)
