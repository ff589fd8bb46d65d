find_package(rapidcheck REQUIRED)
tilebound_test(launch tilebound_launch test_plugins rapidcheck)
