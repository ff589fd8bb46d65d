tilebound_test(debug tilebound_debug)
