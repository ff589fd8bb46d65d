tilebound_library(gpu ir)
target_link_libraries(tilebound_gpu PUBLIC ${CMAKE_DL_LIBS})
