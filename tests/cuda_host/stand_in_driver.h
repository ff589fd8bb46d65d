// A CUDA driver whose devices run nothing. It records what it is asked, and enforces
// the rules about current contexts and stream capture.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

struct StandIn {
  struct Launch {
    std::array<unsigned, 3> grid;
    unsigned threads;
    unsigned shared_bytes;
    void* stream;
    std::vector<uint64_t> parameters;
    unsigned cluster = 1;
    bool starts_early = false;
  };

  std::vector<int> archs = {90};  ///< Of each device.
  int version = 12040;

  std::vector<std::string> calls;
  std::vector<Launch> launches;
  std::vector<std::string> images;
  std::set<void*> resources;    ///< All that has been made and not yet given back.
  std::vector<void*> contexts;  ///< The stack of current ones.
  /// How much of each parameter to record.
  std::vector<size_t> parameter_words = {1, 1, 1, 1, 1};
  int retained = 0;
  unsigned largest_cluster = 4;
  size_t memory_left = 1 << 20;
  int allowed_shared_bytes = 48 * 1024;
  bool is_capturing = false;
  bool is_relaxed = false;
  bool has_shut_down = false;
};

/// Its address is the primary context.
StandIn& stand_in();
