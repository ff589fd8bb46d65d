tilebound_library(plan ir prover)

find_package(nlohmann_json REQUIRED)
target_link_libraries(tilebound_plan PRIVATE nlohmann_json::nlohmann_json)
