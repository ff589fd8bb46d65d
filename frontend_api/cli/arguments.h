// Operands made into the arguments of a launch.
#pragma once

#include <filesystem>
#include <list>
#include <map>

#include "frontend_api/cli/operands.h"

namespace tilebound::cli {

class Arguments {
 public:
  /// What a tensor holds that has a type and no file to read.
  enum class Contents : uint8_t { Zeros, Noise };

  /// Puts the tensors on `device`. Operands that read one file share its memory, as in place.
  /// With an empty device, tensors are only described, for a plan.
  Arguments(const tb::Kernel& kernel, const std::vector<Operand>& operands, tb::Device device,
            Contents contents = Contents::Zeros);

  tb::Args get() const { return args_; }
  /// By parameter name.
  const std::map<std::string, ArrayType>& types() const { return types_; }

  /// Replaces the files of the written tensors, none before all are complete. Gives their types.
  std::map<std::string, ArrayType> save() const;

 private:
  struct Storage {
    ArrayType type;
    tb::Buffer buffer;
    tb::Tensor tensor;
    std::filesystem::path source;  ///< The file that was read, if any.
    std::string destination;       ///< The file to write, if any.
  };

  Storage& allocate(const ArrayType& type);
  Storage& create(const ArrayType& type, Contents contents);
  Storage& read(const Operand& operand);

  tb::Device device_;
  std::list<Storage> storage_;
  std::map<std::string, ArrayType> types_;
  std::vector<tb_arg> args_;
};

}  // namespace tilebound::cli
