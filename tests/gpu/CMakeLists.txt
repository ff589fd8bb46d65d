tilebound_test(gpu tilebound_gpu)
