find_library(Z3_LIBRARY z3 REQUIRED)

# Brute force needs optimised code, which a test program is not.
add_library(obligation_generator STATIC generator.cpp)
target_link_libraries(obligation_generator PUBLIC tilebound_prover)

tilebound_test(prover obligation_generator ${Z3_LIBRARY})
