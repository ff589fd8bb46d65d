# What `cmake --install` lays out besides the binaries, which their own folders install. Every path
# in it is relative, so the tree may be moved. In a wheel, the package's folder is the prefix.

include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/tilebound)
set(doc_dir share/doc/tilebound)
if(SKBUILD)
  set(kernel_dir library)
else()
  set(kernel_dir share/tilebound/kernels)
endif()

install(DIRECTORY frontend_api/kernels/ DESTINATION ${kernel_dir} FILES_MATCHING PATTERN *.tb)
install(DIRECTORY plugins/example DESTINATION share/tilebound)
install(DIRECTORY plugins/conformance/cases/ DESTINATION share/tilebound/conformance)
install(DIRECTORY docs/ DESTINATION ${doc_dir})

install(EXPORT tilebound NAMESPACE tilebound:: FILE tilebound-targets.cmake
        DESTINATION ${package_dir})
configure_package_config_file(cmake/tilebound-config.cmake.in tilebound-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS kernel_dir)
# A program written against a release works with every later one.
write_basic_package_version_file(tilebound-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilebound-config.cmake
              ${PROJECT_BINARY_DIR}/tilebound-config-version.cmake
              plugins/sdk/AddPlugin.cmake plugins/abi/exports.map
        DESTINATION ${package_dir})

configure_file(cmake/tilebound.pc.in lib/pkgconfig/tilebound.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/tilebound.pc DESTINATION lib/pkgconfig)

# The notices of the code that the binaries contain, as Debian's packages give them.
function(install_notice name file)
  if(EXISTS ${file})
    file(REAL_PATH ${file} file)
    install(FILES ${file} DESTINATION ${doc_dir}/licenses RENAME ${name}.txt)
  else()
    message(WARNING "${file} is missing: add the licence of ${name} before you pass this build on")
  endif()
endfunction()

install_notice(Apache-2.0 /usr/share/common-licenses/Apache-2.0)
install_notice(CLI11 /usr/share/doc/libcli11-dev/copyright)
install_notice(fmt /usr/share/doc/libfmt-dev/copyright)
install_notice(LLVM /usr/share/doc/llvm-22-dev/copyright)
install_notice(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
install_notice(tomlplusplus /usr/share/doc/libtomlplusplus-dev/copyright)
install_notice(xxHash /usr/share/doc/libxxhash-dev/copyright)
install_notice(zlib /usr/share/doc/zlib1g-dev/copyright)
install_notice(zstd /usr/share/doc/libzstd-dev/copyright)

if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()
