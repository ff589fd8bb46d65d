// Work that is repeated: one CUDA graph on a CUDA device, and else the launches themselves.
#pragma once

#include <functional>
#include <tilebound.hpp>

namespace gpt2 {

using Work = std::function<void(tb_stream)>;

/// `work` must only run recorded or prepared launches.
Work replay_of(const tb::Device& device, Work work);

}  // namespace gpt2
