tilebound_test(cpu tilebound_cpu)
