// The stages of a transfer, as the threads of one role go round them.
#pragma once

#include "backends/gpu/matrix/pipeline.h"

namespace tilebound::gpu::matrix {

struct Stage {
  PanelTile tile;
  /// The address of the signal that hands it to the other role.
  Register handover;
  Register address;
};

class Ring {
 public:
  enum class Side : uint8_t { Writer, Reader };

  /// Makes its variables, so it belongs outside the loop over the blocks.
  Ring(Block& block, const Transfer& transfer, Side side);

  const Transfer& transfer() const { return transfer_; }
  /// Waits until the other role has handed over the next stage.
  Stage acquire();
  /// Waits until all stages are back. Until then, other blocks of a cluster reach its signals.
  void wind_down();

 private:
  Block& block_;
  const Transfer& transfer_;
  Side side_;
  Registers place_;  ///< The next stage, and the parity to await.
};

/// Whether this is the first thread of its wave.
Register leads_wave(Block& block);
/// One arrival for the whole wave, once all of its threads have come here.
void arrive_as_wave(Block& block, Register signal);

/// Likewise, once the chunks that they have started to copy are there too.
void hand_over_chunks(Block& block, Register signal);

/// Gives a stage to the other role, once its threads are done with it. A loader has its own way.
void hand_over(Block& block, const Task& task, const Transfer& transfer, Register signal);

/// Sets up every signal of the pipeline. All threads of the hardware block must come here.
void init_signals(Block& block, const Pipeline& pipeline, Register wave_number);

}  // namespace tilebound::gpu::matrix
