tilebound_library(ir support)
