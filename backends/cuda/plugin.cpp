#include "backends/cuda/backend.h"
#include "backends/gpu/nvidia_tiles.h"

const tb_plugin* tb_plugin_entry() {
  static constexpr tb_plugin_option kOptions[] = {{"nvrtc", TB_PLUGIN_OPTION_TEXT},
                                                  {"driver", TB_PLUGIN_OPTION_TEXT}};
  static constexpr int32_t kThreads[] = {128, 256, 512};
  static constexpr int32_t kStages[] = {2, 3, 4};
  static constexpr int32_t kGroups[] = {4, 8, 16};
  static constexpr int32_t kClusters[] = {2};
  static constexpr tb_plugin_hint kHints[] = {{"threads", kThreads, std::size(kThreads)},
                                              {"stages", kStages, std::size(kStages)},
                                              {"group", kGroups, std::size(kGroups)},
                                              {"cluster", kClusters, std::size(kClusters)}};
  static const tb_plugin table = tilebound::sdk::make_table<tilebound::cuda::Backend>(
      kOptions, {.product_row_alignment = 32,
                 .hints = kHints,
                 .product_tiles = tilebound::gpu::kNvidiaTiles,
                 .parallel_blocks = tilebound::gpu::kNvidiaMultiprocessors,
                 .can_share_tiles = true});
  return &table;
}
