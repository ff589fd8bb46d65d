tilebound_test(sim tilebound_sim)
