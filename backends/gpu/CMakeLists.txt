tilebound_library(gpu ir)
