# What a wheel carries so that it needs only the system's C and C++ libraries.

# oneTBB has no static library. Its copy gets a name of its own, so that another package in the
# process is never given ours in place of the version that it needs.
find_package(TBB REQUIRED)
find_program(PATCHELF patchelf REQUIRED)
set(private_tbb libtbb-tilebound.so)
install(FILES $<TARGET_FILE:TBB::tbb> DESTINATION lib RENAME ${private_tbb})
set_target_properties(plugin_cpu PROPERTIES INSTALL_RPATH "$ORIGIN/..")
install(CODE "
  set(lib \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${PATCHELF}\" --set-soname ${private_tbb} \"\${lib}/${private_tbb}\"
    COMMAND \"${PATCHELF}\" --replace-needed $<TARGET_SONAME_FILE_NAME:TBB::tbb> ${private_tbb}
            \"\${lib}/tilebound/$<TARGET_FILE_NAME:plugin_cpu>\")")
install_notice(oneTBB /usr/share/doc/libtbb-dev/copyright)

file(GLOB nanobind_notice ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install_notice(nanobind "${nanobind_notice}")
# nanobind contains a hash table, whose licence is the first comment of its header.
file(READ ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} notice)
file(WRITE ${PROJECT_BINARY_DIR}/robin-map.txt "${notice}*/\n")
install_notice(robin-map ${PROJECT_BINARY_DIR}/robin-map.txt)
