find_library(Z3_LIBRARY z3 REQUIRED)
tilebound_test(prover tilebound_prover ${Z3_LIBRARY})
