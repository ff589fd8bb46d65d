tilebound_library(language ir)

# The prelude is compiled in, as a string literal.
file(READ prelude.tb prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"prelude(@prelude@)prelude\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.tb)
target_include_directories(tilebound_language PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
