// A HIP runtime with two devices that runs nothing. It records what it is asked, and enforces the
// rules of HIP's documentation and of each code object's metadata.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

struct StandIn {
  struct Launch {
    int device;
    std::array<unsigned, 3> grid;
    unsigned threads;
    void* stream;
    std::vector<uint64_t> arguments;  ///< As many as the code object lists.
  };

  std::vector<std::string> targets = {"gfx942:sramecc+:xnack-", "gfx1100"};
  int current_device = 0;
  int last_error = 0;
  bool is_capturing = false;
  bool is_relaxed = false;
  bool has_spoiled_capture = false;
  size_t memory_left = 64 << 20;
  /// Does what the kernel would.
  std::function<void(const Launch&)> on_launch;

  std::vector<std::string> calls;
  std::vector<Launch> launches;
  std::vector<std::string> loaded_targets;
  /// All that has been made and not yet given back, with the device that was current.
  std::map<void*, int> resources;
};

StandIn& stand_in();
