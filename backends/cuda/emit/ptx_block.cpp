#include "backends/cuda/emit/ptx_block.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/emit/early_start.h"
#include "backends/cuda/emit/matrix.h"
#include "backends/cuda/emit/memory.h"
#include "backends/cuda/emit/ptx_integers.h"

namespace tilebound::cuda {
namespace {

using gpu::Code;
using gpu::Instruction;
using gpu::Register;
using ir::DType;
using List = std::span<const Instruction>;

/// A value of fewer than 32 bits may only pass through, since nothing extends it to its word.
bool has_form(const gpu::Kernel& kernel, const Instruction& instruction) {
  const auto dtype_of = [&](const std::vector<Register>& values) {
    return values.empty() ? DType::I32 : kernel.dtype_of(values.back());
  };
  const DType operand = dtype_of(instruction.operands);
  const DType result = dtype_of(instruction.results);
  switch (instruction.code) {
    case Code::Constant:
    case Code::Barrier:
    case Code::Elect:
    case Code::If:
    case Code::Loop:
    case Code::Break:
    case Code::Return: return true;
    case Code::Copy: return ir::bits_of(result) >= 32;
    case Code::Compute: return has_integer_ptx(instruction.operation, operand, result);
    case Code::Pack:
      return operand == DType::F32 &&
             (instruction.element == DType::F16 || instruction.element == DType::BF16);
    case Code::Load:
    case Code::Store: return operand != DType::Bool && result != DType::Bool;
    case Code::Shuffle: return result == DType::I32;
    case Code::GroupProduct: return instruction.form.a.row_bytes != 0;
    case Code::WaveProduct: return false;  // The optimiser hoists its operands' many addresses.
    default: return is_matrix_code(instruction.code) || is_launch_value(instruction.code);
  }
}

bool has_forms(const gpu::Kernel& kernel, List list, bool is_in_loop) {
  return std::ranges::all_of(list, [&](const Instruction& each) {
    return has_form(kernel, each) && (is_in_loop || each.code != Code::Break) &&
           has_forms(kernel, each.body, is_in_loop || each.code == Code::Loop) &&
           has_forms(kernel, each.otherwise, is_in_loop);
  });
}

bool has_loop(List list) {
  return std::ranges::any_of(list, [](const Instruction& each) {
    return each.code == Code::Loop || has_loop(each.body) || has_loop(each.otherwise);
  });
}

bool is_exit(const Instruction& branch) {
  return branch.code == Code::If && branch.otherwise.empty() && branch.body.size() == 1 &&
         branch.body[0].code == Code::Break;
}

std::string_view register_type(DType dtype) {
  if (dtype == DType::Bool) return "pred";
  return ir::bits_of(dtype) == 64 ? "b64" : "b32";
}

/// Every value gets a PTX register. Those of the C++ are moved in ahead of all else, and the
/// assigned ones are moved out at the end, so that the statement's arguments may share registers.
class BlockPrinter final : public Binder {
 public:
  explicit BlockPrinter(const Surroundings& surroundings)
      : around_(surroundings), kernel_(surroundings.kernel), names_(kernel_.dtypes.size()) {
    gpu::for_each_instruction(kernel_.body, [&](const Instruction& each) {
      if (each.code == Code::Constant) constants_[each.results[0]] = each.immediate;
    });
  }

  std::string statement(List list) {
    export_assigned(list);
    print(list);
    std::string ptx = "{";
    for (const auto& [type, count] : counts_) {
      ptx += fmt::format(" .reg .{0} {0}_<{1}>;", type, count);
    }
    return arguments_.statement(ptx + imports_ + nests_[0] + exports_ + next_line(0) + "}");
  }

  std::string input(const Operand& value) override { return value.text; }
  std::string output(const Operand& value, char /*mode*/) override { return value.text; }

  std::string expression(char letter, const std::string& text) override {
    std::string& known = expressions_[text];
    if (!known.empty()) return known;
    const char* type = letter == 'h' ? "b16" : letter == 'l' || letter == 'd' ? "b64" : "b32";
    return known = set_at_start(type, arguments_.input(letter, text));
  }

  std::string shared_address(const Operand& address) override {
    const auto sum = sums_.find(address.text);
    if (sum == sums_.end()) {
      return prepare("add.u32", expression('r', "shared") + ", " + address.text);
    }
    const auto& [variable, constant] = sum->second;
    return prepare("add.u32", shared_address(variable) + ", " + constant.text);
  }

  std::string descriptor(const Operand& address, uint64_t fields) override {
    const std::string chunks = prepare("shr.u32", shared_address(address) + ", 4");
    const std::string start = prepare("and.b32", chunks + ", 0x3fff");
    const std::string low = prepare("add.u32", fmt::format("{}, {:#x}", start, fields & ~0U));
    std::string whole = new_register("b64");
    line("mov.b64 {}, {{{}, {:#x}}};", whole, low, fields >> 32);
    return whole;
  }

  std::string prepare(std::string_view operation, const std::string& operands) override {
    std::string result = new_register("b32");
    line("{} {}, {};", operation, result, operands);
    return result;
  }

 private:
  /// Ends one string literal, and starts the next.
  std::string next_line(size_t depth) const {
    return fmt::format("\\n\"\n{:{}}\"", "", 2 * (around_.depth + depth));
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    nests_.back() += next_line(depth_) + fmt::format(format, std::forward<Args>(args)...);
  }

  std::string new_register(std::string_view type) {
    return fmt::format("{}_{}", type, counts_[type]++);
  }
  std::string new_label() { return fmt::format("label_{}", labels_++); }

  std::string set_at_start(std::string_view type, const std::string& value) {
    std::string result = new_register(type);
    imports_ += fmt::format("{}mov.{} {}, {};", next_line(1), type, result, value);
    return result;
  }

  /// A wait for products counts as writing their registers.
  void export_assigned(List list) {
    for (const Instruction& instruction : list) {
      export_assigned(instruction.body);
      export_assigned(instruction.otherwise);
      const bool is_wait = instruction.code == Code::AwaitProducts;
      for (const Register value : is_wait ? instruction.operands : instruction.results) {
        if (around_.names[value.id].empty() || !names_[value.id].empty()) continue;
        const DType dtype = kernel_.dtype_of(value);
        const std::string outer = arguments_.output({around_.names[value.id], dtype}, '+');
        const std::string_view type = register_type(dtype);
        names_[value.id] = set_at_start(type, outer);
        exports_ += fmt::format("{}mov.{} {}, {};", next_line(1), type, outer, names_[value.id]);
      }
    }
  }

  /// The register that has the value of a C++ expression.
  std::string import(const std::string& text, DType dtype) {
    const char* type = ir::bits_of(dtype) < 32 ? "u32" : type_name(dtype);
    std::string word = expression(constraint(dtype), fmt::format("{}({})", type, text));
    if (dtype != DType::Bool) return word;
    std::string predicate = new_register("pred");
    imports_ += fmt::format(" setp.ne.u32 {}, {}, 0;", predicate, word);
    return predicate;
  }

  const std::string& name(Register value) {
    std::string& known = names_[value.id];
    if (!known.empty()) return known;
    const DType dtype = kernel_.dtype_of(value);
    if (const auto constant = constants_.find(value); constant != constants_.end()) {
      const std::string bits = std::to_string(constant->second);
      return known = ir::is_integer(dtype) ? bits : set_at_start(register_type(dtype), bits);
    }
    const std::string& outer = around_.names[value.id];
    return known = outer.empty() ? new_register(register_type(dtype)) : import(outer, dtype);
  }

  std::vector<Operand> name_all(const std::vector<Register>& values) {
    std::vector<Operand> all;
    for (const Register value : values) all.push_back({name(value), kernel_.dtype_of(value)});
    return all;
  }

  void print(List list) {
    ++depth_;
    for (const Instruction& instruction : list) {
      if (around_.waits.contains(&instruction)) line("{}", kAwaitEarlierLaunch);
      print(instruction);
    }
    --depth_;
  }

  void print(const Instruction& instruction) {
    if (instruction.code == Code::Constant) return;
    if (instruction.code == Code::If) return print_branch(instruction);
    if (instruction.code == Code::Loop) return print_loop(instruction.body);
    if (is_launch_value(instruction.code)) {
      const Register result = instruction.results[0];
      const DType dtype = kernel_.dtype_of(result);
      names_[result.id] = import(launch_value(instruction, dtype), dtype);
      return;
    }
    const Named named{instruction, name_all(instruction.results), name_all(instruction.operands)};
    const std::string ptx = ptx_of(named);
    const size_t nest = nests_.size() - (is_hoisted(instruction) ? 2 : 1);
    for (const Register result : instruction.results) {
      written_in_[result] = std::max(written_in_[result], nest);
    }
    if (nest + 1 < nests_.size()) {
      nests_[nest] += next_line(nest + 1) + ptx;
      return;
    }
    if (!instruction.when) return line("{}", ptx);
    for (const Operand& result : named.results) {
      line("mov.{} {}, 0;", register_type(result.dtype), result.text);
    }
    line("@{} {}", name(instruction.when), ptx);
  }

  /// The assembler hoists nothing that lies under a branch, as a loader's boxes do. So arithmetic
  /// in a short branch goes ahead of the innermost loop if its operands stay the same there.
  /// Hoisting more, such as the path without the copy engine, makes the movers spill.
  bool is_hoisted(const Instruction& instruction) {
    const auto is_fixed = [&](Register value) { return written_in_[value] + 1 < nests_.size(); };
    return is_in_short_branch_ && instruction.code == Code::Compute &&
           std::ranges::all_of(instruction.operands, is_fixed);
  }

  std::string ptx_of(const Named& named) {
    const auto& [instruction, out, in] = named;
    switch (instruction.code) {
      case Code::Copy:
        return fmt::format("mov.{} {}, {};", register_type(in[0].dtype), out[0].text, in[0].text);
      case Code::Compute:
        if (instruction.operation == ir::OpKind::Add &&
            constants_.contains(instruction.operands[1])) {
          sums_[out[0].text] = {in[0], in[1]};
        }
        return integer_ptx(named);
      case Code::Pack:
        return fmt::format("cvt.rn.{}x2.f32 {}, {}, {};", ir::name_of(instruction.element),
                           out[0].text, in[1].text, in[0].text);
      case Code::Load:
      case Code::Store: return access_ptx(*this, kernel_, named);
      case Code::Shuffle:
        return fmt::format("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out[0].text, in[0].text,
                           in[1].text);
      case Code::Elect: return fmt::format("elect.sync _|{}, -1;", out[0].text);
      case Code::Barrier: return barrier_ptx(instruction);
      case Code::Break: return fmt::format("bra {};", loop_ends_.back());
      case Code::Return: return "exit;";
      default: return matrix_ptx(*this, named, around_.architecture);
    }
  }

  void print_branch(const Instruction& branch) {
    const std::string condition = name(branch.operands[0]);
    if (is_exit(branch)) return line("@{} bra {};", condition, loop_ends_.back());
    const std::string other = new_label();
    line("@!{} bra {};", condition, other);
    print_arm(branch.body);
    if (branch.otherwise.empty()) return line("{}:", other);
    const std::string end = new_label();
    line("bra {}; {}:", end, other);
    print_arm(branch.otherwise);
    line("{}:", end);
  }

  void print_arm(List list) {
    const bool before = std::exchange(is_in_short_branch_, !has_loop(list));
    print(list);
    is_in_short_branch_ = before;
  }

  /// An inner loop has its test ahead of it and at the bottom. Where an exit at the top leads
  /// straight to the top of an outer loop, the assembler no longer counts on a wave's agreeing.
  void print_loop(List body) {
    const auto first =
        std::ranges::find_if(body, [](const Instruction& each) { return !each.body.empty(); });
    const bool tests_last = !loop_ends_.empty() && first != body.end() && is_exit(*first);
    const List with_exit(body.begin(), tests_last ? first + 1 : body.begin());
    const std::string start = new_label();
    loop_ends_.push_back(new_label());
    nests_.emplace_back();
    print(with_exit);
    line("{}: {}", start, kNoUnrolling);
    print(body.subspan(with_exit.size()));
    if (tests_last) print({body.begin(), first});
    line("{}bra {}; {}:", tests_last ? "@!" + name(first->operands[0]) + " " : "", start,
         loop_ends_.back());
    loop_ends_.pop_back();
    nests_.rbegin()[1] += nests_.back();
    nests_.pop_back();
  }

  const Surroundings& around_;
  const gpu::Kernel& kernel_;
  AsmArguments arguments_;
  std::vector<std::string> names_;  ///< By register number.
  std::map<Register, int64_t> constants_;
  std::map<std::string, std::string> expressions_;  ///< With the registers that hold them.
  /// Registers that are another plus a constant, which can become an access's own offset.
  std::map<std::string, std::pair<Operand, Operand>> sums_;
  std::map<std::string_view, int> counts_;  ///< Of the registers of each type.
  std::vector<std::string> loop_ends_;
  bool is_in_short_branch_ = false;  ///< One with no loop.
  int labels_ = 0;
  size_t depth_ = 0;
  std::string imports_;
  /// The text so far outside all loops, and then that of each loop that is being printed.
  std::vector<std::string> nests_ = {""};
  std::map<Register, size_t> written_in_;  ///< The deepest of those, for each register.
  std::string exports_;
};

}  // namespace

bool suits_ptx_block(const gpu::Kernel& kernel, List list) {
  return has_loop(list) && has_forms(kernel, list, false);
}

std::string ptx_block(const Surroundings& surroundings, List list) {
  return BlockPrinter(surroundings).statement(list);
}

}  // namespace tilebound::cuda
