tilebound_library(support fmt)
