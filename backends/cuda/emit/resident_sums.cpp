#include "backends/cuda/emit/resident_sums.h"

#include <set>

#include "backends/cuda/emit/matrix.h"

namespace tilebound::cuda {

std::vector<gpu::Register> sums_only_added_to(const gpu::Instruction& loop) {
  std::set<gpu::Register> sums;
  std::set<gpu::Register> others;
  gpu::for_each_instruction(loop.body, [&](const gpu::Instruction& each) {
    const bool adds = each.code == gpu::Code::GroupProduct && each.form.has_addend;
    (adds ? sums : others).insert(each.results.begin(), each.results.end());
    if (is_batch_code(each.code) && each.code != gpu::Code::GroupProduct) return;
    others.insert(each.operands.begin() + (adds ? std::ssize(each.results) : 0),
                  each.operands.end());
  });
  std::erase_if(sums, [&](gpu::Register sum) { return others.contains(sum); });
  return {sums.begin(), sums.end()};
}

}  // namespace tilebound::cuda
