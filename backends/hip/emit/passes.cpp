#include "backends/hip/emit/passes.h"

#include <llvm-c/Core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/OptBisect.h>

#include <algorithm>

namespace tilebound::hip {
namespace {

class Gate final : public ::llvm::OptPassGate {
 public:
  explicit Gate(std::vector<std::string_view> skipped) : skipped_(std::move(skipped)) {}

  bool isEnabled() const override { return true; }
  bool shouldRunPass(::llvm::StringRef name, ::llvm::StringRef /*unit*/) const override {
    return std::ranges::count(skipped_, std::string_view(name)) == 0;
  }

 private:
  std::vector<std::string_view> skipped_;
};

}  // namespace

std::shared_ptr<void> skip_passes(llvm::Module& module, std::vector<std::string_view> names) {
  auto gate = std::make_shared<Gate>(std::move(names));
  ::llvm::unwrap(LLVMGetModuleContext(module.handle()))->setOptPassGate(*gate);
  return gate;
}

}  // namespace tilebound::hip
