find_package(nlohmann_json REQUIRED)

tilebound_library(launch compile host headers)
target_link_libraries(tilebound_launch PRIVATE nlohmann_json::nlohmann_json)
