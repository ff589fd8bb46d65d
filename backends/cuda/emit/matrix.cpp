#include "backends/cuda/emit/matrix.h"

#include <map>
#include <span>

namespace tilebound::cuda {
namespace {

using gpu::Code;
using ir::DType;
using Operands = std::span<const Operand>;

std::string resident_name(const Operand& sum) {
  return fmt::format("{}{}", kResidentPrefix, sum.text);
}

/// Collects the arguments of an `asm`, outputs first, and gives the placeholder of each.
class Asm {
 public:
  explicit Asm(std::string when) : when_(std::move(when)) {}

  void use_resident(const Operand& value) { written_[value.text] = resident_name(value); }
  /// `mode` is '=' or '+', and counts where a value is first named.
  std::string outputs(Operands values, char mode) {
    return list(values, [&](const Operand& value) {
      std::string& known = written_[value.text];
      if (known.empty())
        known = add(outputs_, fmt::format("\"{}{}\"({})", mode, letter(value.dtype), value.text));
      return known;
    });
  }
  std::string inputs(Operands values) {
    return list(values,
                [&](const Operand& value) { return input(letter(value.dtype), value.text); });
  }
  /// As `inputs`, but an f32 is passed as its bits. A NaN gets the top ones, which tf32 keeps.
  std::string words(Operands values) {
    return list(values, [&](const Operand& value) {
      if (value.dtype == DType::F32) {
        return input('r', fmt::format("__float_as_uint({0} == {0} ? {0} : __uint_as_float(~0u))",
                                      value.text));
      }
      const auto known = written_.find(value.text);
      return known != written_.end() ? known->second : input(letter(value.dtype), value.text);
    });
  }
  std::string input(char constraint, const std::string& text) {
    return add(inputs_, fmt::format("\"{}\"({})", constraint, text));
  }
  std::string shared(const Operand& address, int64_t offset = 0) {
    return fmt::format("[{}+{}]", input('r', "shared + " + address.text), offset);
  }

  /// The condition goes inside: after an `if`, the compiler no longer counts on a wave's agreeing.
  /// `preamble` runs whatever the condition.
  std::string finish(std::string ptx, bool touches_memory = true, std::string preamble = {}) {
    if (!when_.empty()) {
      preamble +=
          fmt::format(".reg .pred q; setp.ne.u32 q, {}, 0; @q ", input('r', "(u32)" + when_));
    }
    if (!preamble.empty()) ptx = fmt::format("{{ {}{} }}", preamble, ptx);
    return fmt::format("asm volatile(\"{}\" : {} : {}{});", ptx, outputs_, inputs_,
                       touches_memory ? " : \"memory\"" : "");
  }

 private:
  static char letter(DType dtype) {
    return dtype == DType::F32 ? 'f' : dtype == DType::F64 ? 'd' : 'r';
  }

  template <typename Add>
  static std::string list(Operands values, const Add& add) {
    std::string text;
    for (const Operand& value : values) text += (text.empty() ? "" : ", ") + add(value);
    return "{" + text + "}";
  }

  std::string add(std::string& arguments, const std::string& argument) {
    arguments += (arguments.empty() ? "" : ", ") + argument;
    return fmt::format("%{}", count_++);
  }

  std::string when_;
  std::string outputs_;
  std::string inputs_;
  std::map<std::string, std::string> written_;
  int count_ = 0;
};

const char* ptx_type(DType dtype) {
  switch (dtype) {
    case DType::I8: return "s8";
    case DType::I32: return "s32";
    case DType::F8E4M3: return "e4m3";
    case DType::F8E5M2: return "e5m2";
    default: return ir::name_of(dtype);
  }
}

/// Such as "k16.f32.bf16.bf16". `between` goes after the shape.
std::string depth_and_types(DType element, DType sum, const char* between) {
  const char* operand = element == DType::F32 ? "tf32" : ptx_type(element);
  return fmt::format("k{}{}.{}.{}.{}", gpu::kProductBytes / ir::bytes_of(element), between,
                     ptx_type(sum), operand, operand);
}

/// Its fields count chunks: the start in bits 0..13, the distance between panels in bits 16..29 and
/// that between eights of rows in bits 32..45. Bits 62 and 63 name the swizzle.
std::string descriptor(const Operand& address, const gpu::SharedOperand& operand) {
  const uint64_t swizzle = operand.row_bytes == 128 ? 1 : operand.row_bytes == 64 ? 2 : 3;
  const uint64_t panel = operand.has_rows_along_k ? 1 : operand.panel_bytes / gpu::kChunkBytes;
  const uint64_t eight_rows = 8 * operand.row_bytes / gpu::kChunkBytes;
  return fmt::format("{:#x}ull | (((shared + {}) >> 4 & 0x3fff) + {:#x}u)",
                     swizzle << 62 | eight_rows << 32, address.text,
                     panel << 16 | operand.offset / gpu::kChunkBytes);
}

std::string group_product(Asm& code, const gpu::Instruction& product, Operands results,
                          Operands operands) {
  const gpu::MatrixForm& form = product.form;
  const bool is_a_shared = form.a.row_bytes != 0;
  const Operands a = operands.first(operands.size() - 1).last(is_a_shared ? 1 : 4);
  std::string arguments = code.outputs(results, form.has_addend ? '+' : '=');
  arguments += ", " + (is_a_shared ? code.input('l', descriptor(a[0], form.a)) : code.words(a));
  arguments += ", " + code.input('l', descriptor(operands.back(), form.b));
  arguments += form.has_addend ? ", 1" : ", 0";
  if (ir::is_float(product.element)) arguments += ", 1, 1";  // Neither operand is negated.
  if (ir::bits_of(product.element) == 16) {
    if (is_a_shared) arguments += form.a.has_rows_along_k ? ", 0" : ", 1";
    arguments += form.b.has_rows_along_k ? ", 0" : ", 1";
  }
  return fmt::format("wgmma.mma_async.sync.aligned.m64n{}{} {};", 2 * results.size(),
                     depth_and_types(product.element, results[0].dtype, ""), arguments);
}

std::string wave_product(Asm& code, const gpu::Instruction& product, Operands results,
                         Operands operands) {
  const size_t count = results.size();
  std::string arguments = code.outputs(results, '=');
  arguments += ", " + code.words(operands.subspan(count, (operands.size() - count) == 2 ? 1 : 4));
  arguments += ", " + code.words(operands.last(count / 2));
  arguments += ", " + code.inputs(operands.first(count));
  return code.finish(fmt::format("mma.sync.aligned.m{}n8{}.{} {};", 4 * count,
                                 depth_and_types(product.element, results[0].dtype, ".row.col"),
                                 ptx_type(results[0].dtype), arguments),
                     false);
}

std::string copy_box(Asm& code, const gpu::Instruction& copy, Operands operands) {
  const std::string place = code.shared(operands[0], copy.immediate);
  const std::string map = code.input('l', fmt::format("&map{}", copy.map));
  const std::string corner = code.inputs(operands.subspan(2));
  std::string signal = code.shared(operands[1]);
  if (copy.is_multicast) signal += ", " + code.input('h', "(u16)((1 << cluster_size()) - 1)");
  return code.finish(
      fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{} "
                  "{}, [{}, {}], {};",
                  operands.size() - 2, copy.is_multicast ? ".multicast::cluster" : "", place, map,
                  corner, signal));
}

std::string arrive_in_cluster(Asm& code, const gpu::Instruction& arrival, Operands operands) {
  const std::string own =
      code.input('r', fmt::format("shared + {} + {}", operands[0].text, arrival.immediate));
  const std::string rank = code.input('r', operands[1].text);
  return code.finish(
      "mbarrier.arrive.shared::cluster.b64 _, [far];", true,
      fmt::format(".reg .b32 far; mapa.shared::cluster.u32 far, {}, {}; ", own, rank));
}

std::string on_signal(Asm& code, const gpu::Instruction& instruction, Operands operands,
                      int architecture) {
  const std::string signal = code.shared(operands[0], instruction.immediate);
  const std::string value = operands.size() > 1 ? code.input('r', operands[1].text) : "";
  switch (instruction.code) {
    case Code::InitSignal:
      return code.finish(fmt::format("mbarrier.init.shared.b64 {}, {};", signal, value));
    case Code::HoldForChunks:
      return code.finish(fmt::format("cp.async.mbarrier.arrive.shared.b64 {};", signal));
    case Code::Arrive:
      return code.finish(
          value.empty()
              ? fmt::format("mbarrier.arrive.shared.b64 _, {};", signal)
              : fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, {}, {};", signal, value));
    default:
      return code.finish(fmt::format(
          "{{ .reg .pred p; again: mbarrier.{}_wait.parity.shared.b64 p, {}, {}; @!p bra again; }}",
          architecture >= 90 ? "try" : "test", signal, value));
  }
}

}  // namespace

// Naming the operands of a fence or a wait keeps the compiler from moving their other uses across.
std::string batch_statement(const std::vector<Named>& batch, const std::vector<Operand>& resident) {
  Asm code({});
  for (const Operand& sum : resident) code.use_resident(sum);
  for (const auto& [instruction, results, operands] : batch) {
    const bool is_product = instruction.code == Code::GroupProduct;
    code.outputs(is_product ? results : operands,
                 is_product && !instruction.form.has_addend ? '=' : '+');
  }
  std::string ptx;
  for (const auto& [instruction, results, operands] : batch) {
    if (!ptx.empty()) ptx += "\\n";
    switch (instruction.code) {
      case Code::FenceProducts: ptx += "wgmma.fence.sync.aligned;"; break;
      case Code::GroupProduct: ptx += group_product(code, instruction, results, operands); break;
      case Code::CommitProducts: ptx += "wgmma.commit_group.sync.aligned;"; break;
      default: ptx += fmt::format("wgmma.wait_group.sync.aligned {};", instruction.immediate);
    }
  }
  return code.finish(ptx);
}

std::string move_statement(const std::vector<Operand>& sums, bool is_inward) {
  Asm code({});
  std::string ptx;
  for (const Operand& sum : sums) {
    std::string own = is_inward ? code.inputs({&sum, 1}) : code.outputs({&sum, 1}, '=');
    own = own.substr(1, own.size() - 2);  // It is no vector.
    ptx += fmt::format(fmt::runtime(is_inward ? "mov.b32 {0}, {1};" : "mov.b32 {1}, {0};"),
                       resident_name(sum), own);
  }
  return code.finish(ptx);
}

std::string matrix_statement(const Named& named, const std::string& when, int architecture) {
  const auto& [instruction, results, operands] = named;
  Asm code(when);
  const int64_t immediate = instruction.immediate;
  switch (instruction.code) {
    case Code::CopyChunk: {
      const std::string place = code.shared(operands[0], immediate);
      const std::string source = code.input('l', operands[1].text);
      return code.finish(fmt::format("cp.async.cg.shared.global {}, [{}], 16, {};", place, source,
                                     code.input('r', operands[2].text)));
    }
    case Code::CopyBox: return copy_box(code, instruction, operands);
    case Code::ArriveInCluster: return arrive_in_cluster(code, instruction, operands);
    case Code::FenceShared: return code.finish("fence.proxy.async.shared::cta;");
    case Code::LoadMatrices: {
      const std::string words = code.outputs(results, '=');
      return code.finish(fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};",
                                     results.size(), instruction.transposes ? ".trans" : "", words,
                                     code.shared(operands[0], immediate)));
    }
    case Code::StoreMatrices: {
      const std::string place = code.shared(operands[0], immediate);
      return code.finish(fmt::format("stmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};",
                                     operands.size() - 1, instruction.transposes ? ".trans" : "",
                                     place, code.inputs(Operands(operands).subspan(1))));
    }
    case Code::WaveProduct: return wave_product(code, instruction, results, operands);
    case Code::ShedRegisters:
    case Code::ClaimRegisters:
      return code.finish(fmt::format("setmaxnreg.{}.sync.aligned.u32 {};",
                                     instruction.code == Code::ShedRegisters ? "dec" : "inc",
                                     immediate));
    default: return on_signal(code, instruction, operands, architecture);
  }
}

}  // namespace tilebound::cuda
