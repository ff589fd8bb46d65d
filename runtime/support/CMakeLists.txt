tilebound_library(support)
target_link_libraries(tilebound_support PUBLIC fmt::fmt)
