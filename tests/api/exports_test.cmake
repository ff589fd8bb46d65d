# The library exports exactly what its header declares, and each plugin only its entry point.

function(expect_exports file expected)
  execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${file}
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" exported "${listing}")
  list(SORT exported)
  list(SORT expected)
  if(NOT exported STREQUAL expected)
    message(FATAL_ERROR "${file} exports\n${exported}\ninstead of\n${expected}")
  endif()
endfunction()

file(READ ${HEADER} header)
string(REGEX MATCHALL "\nTB_API [^(]*" declared "${header}")
list(TRANSFORM declared REPLACE ".* " "")
expect_exports(${LIBRARY} "${declared}")

get_filename_component(folder ${LIBRARY} DIRECTORY)
file(GLOB plugins ${folder}/tilebound/*.so)
foreach(plugin IN LISTS plugins)
  expect_exports(${plugin} tb_plugin_entry)
endforeach()
