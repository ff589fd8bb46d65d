tilebound_library(cuda_emit gpu)
