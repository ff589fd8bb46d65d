find_package(nlohmann_json REQUIRED)

tilebound_library(conformance abi fmt headers)
target_link_libraries(tilebound_conformance PRIVATE
                      tilebound nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Its time goes to the plugin under test.
target_compile_options(tilebound_conformance PRIVATE -O0)

# The cases are compiled in, as string literals.
file(GLOB files CONFIGURE_DEPENDS cases/*.tb)
set(cases "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND cases "{\"${name}\", R\"case(${text})case\"},\n")
endforeach()
file(CONFIGURE OUTPUT cases.inc CONTENT "@cases@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
target_include_directories(tilebound_conformance PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
