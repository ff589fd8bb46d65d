// The tiles that one block loop could have in place of its own, and how fast each would be.
#pragma once

#include <deque>
#include <span>

#include "plugins/abi/tilebound_plugin.h"
#include "runtime/compile/retile/lane_flow.h"

namespace tilebound::compile::retile {

/// Of a product.
struct Tile {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  int64_t area() const { return rows * columns; }
  /// Such as "128 x 256 x 64".
  std::string to_string() const;
  bool operator==(const Tile&) const = default;
};

struct Tiling {
  struct Step {
    const LaneFlow* flow;
    int64_t step;

    bool operator==(const Step&) const = default;
  };

  std::vector<Step> steps;  ///< Those that change.
  Tile tile;                ///< Of the largest product.
  double speed = 0;         ///< As in `tb_plugin_tile`.
  int parts = 1;            ///< Likewise.
  double part_speed = 0;
  bool is_special = false;  ///< As `TB_PLUGIN_TILE_SPECIAL`.
};

class Tilings {
 public:
  static constexpr size_t kMostOthers = 24;

  /// `block_loop` has a product. `listed` are the backend's tiles.
  Tilings(const plan::Structure& structure, const ir::Op& block_loop,
          std::span<const tb_plugin_tile> listed);
  Tilings(const Tilings&) = delete;
  Tilings& operator=(const Tilings&) = delete;

  const ir::Op& block_loop() const { return block_loop_; }
  /// The largest.
  const ir::Op& product() const { return *product_; }
  const Tiling& written() const { return written_; }
  /// The fastest first.
  const std::vector<Tiling>& others() const { return others_; }
  /// Whether the backend lists a faster tile than the author's. If not, another can pay only by
  /// suiting the grid better.
  bool is_slow() const { return !listed_.empty() && written_.speed < listed_[0].speed; }
  /// Why the whole tile must stay as it is written, such as "`threads` is given"; or empty.
  const std::string& why_kept() const { return why_kept_; }
  /// The flow of a free axis under which `loop` is uneven, or null.
  const LaneFlow* uneven_under(const ir::Op& loop) const;
  /// For each step that must stay beside those that `tiling` changes, a sentence.
  std::vector<std::string> obstacles(const Tiling& tiling) const;

 private:
  /// What a block keeps on the chip, in lanes.
  struct Footprint {
    int64_t sums = 0;
    int64_t held = 0;    ///< Sums, and operands that are computed.
    int64_t saved = 0;   ///< The old values of carried tiles, during an odd trip.
    int64_t staged = 0;  ///< Operands that go straight from memory into a product.
    int64_t largest = 0;
  };

  std::string find_why_kept() const;
  void find_flows();
  std::vector<Tiling::Step> steps_toward(const tb_plugin_tile& wanted, bool only_depth) const;
  void consider(const tb_plugin_tile& wanted, bool only_depth);
  bool is_plain() const;
  Tiling tiling_of(std::vector<Tiling::Step> steps) const;
  ir::Shape shape_of(ir::Value value, std::span<const Tiling::Step> steps) const;
  Footprint footprint_of(std::span<const Tiling::Step> steps) const;
  /// That of the largest listed tiles.
  Footprint room() const;
  /// Whether it is at most so many times what the listed tiles take.
  bool is_within(const Footprint& footprint, int64_t times) const;
  bool fits(const Tiling& tiling) const;
  const tb_plugin_tile* find_listed(const Tile& tile) const;
  double speed_of(const Tile& tile) const;
  bool has_odd_trips(const Tiling::Step& step, const ir::Op& loop) const;

  const plan::Structure& structure_;
  const ir::Op& block_loop_;
  const ir::Op* product_ = nullptr;
  size_t products_ = 0;
  std::vector<tb_plugin_tile> listed_;   ///< For the product's dtype, the fastest first.
  std::vector<tb_plugin_tile> special_;  ///< Kept apart from those, and only for a plain block.
  std::deque<LaneFlow> flows_;
  std::array<const LaneFlow*, 2> free_axes_{};  ///< Those that stretch the rows, and the columns.
  std::vector<const LaneFlow*> contractions_;
  /// What `has_odd_trips` has proved. Only the constructor asks.
  mutable std::map<std::tuple<const LaneFlow*, int64_t, const ir::Op*>, bool> odd_trips_;
  Tiling written_;
  std::vector<Tiling> others_;
  std::string why_kept_;
  std::vector<std::string> obstacles_;
};

}  // namespace tilebound::compile::retile
