tilebound_test(ir tilebound_ir)
