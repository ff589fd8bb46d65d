// The batched forms of a kernel, each of which is a kernel like any other.
#include "runtime/launch/module.h"

namespace tilebound::launch {

struct Kernel::Batched {
  Batched(const Kernel& member, uint64_t along)
      : declared(member.declared.batched(along)), kernel(member.host, member.module, declared) {}

  const language::Kernel declared;
  const Kernel kernel;
};

const Kernel& Kernel::batched(uint64_t along) const {
  const std::lock_guard lock(batched_mutex_);
  std::shared_ptr<const Batched>& form = batched_[along];
  if (!form) form = std::make_shared<const Batched>(*this, along);
  return form->kernel;
}

}  // namespace tilebound::launch
