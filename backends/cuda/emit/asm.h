// Inline PTX, and how its instructions name their operands.
#pragma once

#include <map>
#include <span>

#include "backends/cuda/emit/expressions.h"

namespace tilebound::cuda {

/// At the top of a loop.
inline constexpr std::string_view kNoUnrolling = R"(.pragma \"nounroll\";)";

/// An instruction with the names of its registers. The results must be declared.
struct Named {
  const gpu::Instruction& instruction;
  std::vector<Operand> results;
  std::vector<Operand> operands;
};

/// The letter by which inline PTX asks for a register of this dtype. Narrow ones take a whole word.
char constraint(ir::DType dtype);

/// Turns operands into the text that stands for them in a PTX instruction.
class Binder {
 public:
  virtual ~Binder() = default;

  virtual std::string input(const Operand& value) = 0;
  /// `mode` is '=' or '+', and counts where a value is first named.
  virtual std::string output(const Operand& value, char mode) = 0;
  /// The value of a C++ expression.
  virtual std::string expression(char letter, const std::string& text) = 0;
  /// As the hardware counts, where the thread IR counts from the block's first byte.
  virtual std::string shared_address(const Operand& address) = 0;
  /// The 64 bits of `fields`, with the number of the chunk at that shared address added.
  virtual std::string descriptor(const Operand& address, uint64_t fields) = 0;
  /// An instruction that runs ahead of the present one, whatever its condition. It gives a word.
  virtual std::string prepare(std::string_view operation, const std::string& operands) = 0;

  /// These give a vector, such as "{%2, %3}".
  std::string inputs(std::span<const Operand> values);
  std::string outputs(std::span<const Operand> values, char mode);
  /// Such as "[%2+16]".
  std::string shared(const Operand& address, int64_t offset = 0);
};

/// The arguments of an `asm` statement. Each call gives a placeholder, and outputs must come first.
class AsmArguments {
 public:
  std::string output(const Operand& variable, char mode);
  std::string input(char letter, const std::string& text);
  std::string statement(std::string_view ptx, bool touches_memory = true) const;

 private:
  std::string add(std::string& list, const std::string& argument);

  std::string outputs_;
  std::string inputs_;
  int count_ = 0;
};

/// An `asm` statement whose operands are variables of the C++.
class Statement final : public Binder {
 public:
  /// `variable` is in a PTX register for now, which has this name.
  void use_register(const Operand& variable, std::string name);

  std::string input(const Operand& value) override;
  std::string output(const Operand& value, char mode) override;
  std::string expression(char letter, const std::string& text) override;
  std::string shared_address(const Operand& address) override;
  std::string descriptor(const Operand& address, uint64_t fields) override;
  std::string prepare(std::string_view operation, const std::string& operands) override;

  /// The condition goes inside, unless it is empty. An `if` would end a basic block, across which
  /// the compiler neither gathers loads nor counts on a wave's agreeing.
  std::string finish(std::string ptx, const std::string& when = {}, bool touches_memory = true);

 private:
  AsmArguments arguments_;
  std::map<std::string, std::string> written_;
  std::string preamble_;
};

}  // namespace tilebound::cuda
