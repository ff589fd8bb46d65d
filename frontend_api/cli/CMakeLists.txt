find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilebound_cli ${sources})
target_include_directories(tilebound_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilebound_cli PRIVATE tilebound tilebound_headers tilebound_fmt CLI11::CLI11
                                            nlohmann_json::nlohmann_json tilebound_conformance)
# Its time goes to the library, while CLI11 and the JSON library are slow to optimise.
set_source_files_properties(conform.cpp layout_section.cpp main.cpp plan_page.cpp refusal_page.cpp
                            reports.cpp PROPERTIES COMPILE_OPTIONS -O0)
# CMake would pad the build tree's search path with an empty entry, which is the working directory.
set_target_properties(tilebound_cli PROPERTIES OUTPUT_NAME tilebound EXPORT_NAME cli
                      INSTALL_RPATH "$ORIGIN/../lib" BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS tilebound_cli EXPORT tilebound DESTINATION bin)
