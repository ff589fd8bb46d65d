tilebound_library(prover support)
