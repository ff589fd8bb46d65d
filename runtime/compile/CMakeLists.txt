tilebound_library(compile language plan host)
