find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_path)
  find_package(nanobind CONFIG QUIET HINTS ${python_path} PATH_SUFFIXES nanobind/cmake)
  # Debian's DLPack is older than 1.0; the header comes from the package apache-tvm-ffi.
  find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h NO_DEFAULT_PATH PATHS ${python_path}
            PATH_SUFFIXES tvm_ffi/3rdparty/dlpack/include)
  find_path(XLA_FFI_INCLUDE_DIR xla/ffi/api/c_api.h NO_DEFAULT_PATH PATHS ${python_path}
            PATH_SUFFIXES jaxlib/include)
endif()
if(NOT nanobind_FOUND OR NOT DLPACK_INCLUDE_DIR OR NOT XLA_FFI_INCLUDE_DIR)
  set(needs "needs Python's headers, nanobind, apache-tvm-ffi and jaxlib")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package ${needs}")
  endif()
  message(STATUS "Left out: the Python package (${needs})")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tilebound)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tilebound_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(tilebound_python PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(tilebound_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR} ${XLA_FFI_INCLUDE_DIR})
target_link_libraries(tilebound_python PRIVATE tilebound tilebound_headers)
set_target_properties(tilebound_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

# Links make the build tree importable, with PYTHONPATH=build/python.
file(GLOB files CONFIGURE_DEPENDS tilebound/*.py tilebound/*.pyi tilebound/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(path IN LISTS files)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/frontend_api/kernels ${package}/library SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

# In a wheel the package's folder is the installation prefix.
if(SKBUILD)
  install(TARGETS tilebound_python DESTINATION .)
  install(FILES ${files} DESTINATION .)
endif()
