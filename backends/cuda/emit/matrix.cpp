#include "backends/cuda/emit/matrix.h"

namespace tilebound::cuda {
namespace {

using gpu::Code;
using ir::DType;
using Operands = std::span<const Operand>;

std::string resident_name(const Operand& sum) {
  return fmt::format("{}{}", kResidentPrefix, sum.text);
}

/// As `inputs`, but an f32 is passed as its bits. A NaN gets the top ones, which tf32 keeps.
std::string words(Binder& code, Operands values) {
  if (values[0].dtype != DType::F32) return code.inputs(values);
  std::vector<Operand> bits;
  for (const Operand& value : values) {
    bits.push_back(
        {fmt::format("__float_as_uint({0} == {0} ? {0} : __uint_as_float(~0u))", value.text),
         DType::U32});
  }
  return code.inputs(bits);
}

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
std::string descriptor(Binder& code, const Operand& address, const gpu::SharedOperand& operand) {
  const uint64_t swizzle = operand.row_bytes == 128 ? 1 : operand.row_bytes == 64 ? 2 : 3;
  const uint64_t panel = operand.has_rows_along_k ? 1 : operand.panel_bytes / gpu::kChunkBytes;
  const uint64_t eight_rows = 8 * operand.row_bytes / gpu::kChunkBytes;
  return code.descriptor(
      address, swizzle << 62 | eight_rows << 32 | panel << 16 | operand.offset / gpu::kChunkBytes);
}

std::string group_product(Binder& code, const gpu::Instruction& product, Operands results,
                          Operands operands) {
  const gpu::MatrixForm& form = product.form;
  const bool is_a_shared = form.a.row_bytes != 0;
  const Operands a = operands.first(operands.size() - 1).last(is_a_shared ? 1 : 4);
  std::string arguments = code.outputs(results, form.has_addend ? '+' : '=');
  arguments += ", " + (is_a_shared ? descriptor(code, a[0], form.a) : words(code, a));
  arguments += ", " + descriptor(code, operands.back(), form.b);
  arguments += form.has_addend ? ", 1" : ", 0";
  if (ir::is_float(product.element)) arguments += ", 1, 1";  // Neither operand is negated.
  if (ir::bits_of(product.element) == 16) {
    if (is_a_shared) arguments += form.a.has_rows_along_k ? ", 0" : ", 1";
    arguments += form.b.has_rows_along_k ? ", 0" : ", 1";
  }
  return fmt::format("wgmma.mma_async.sync.aligned.m64n{}{} {};", 2 * results.size(),
                     depth_and_types(product.element, results[0].dtype, ""), arguments);
}

std::string wave_product(Binder& code, const gpu::Instruction& product, Operands results,
                         Operands operands) {
  const size_t count = results.size();
  std::string arguments = code.outputs(results, '=');
  arguments += ", " + words(code, operands.subspan(count, (operands.size() - count) == 2 ? 1 : 4));
  arguments += ", " + words(code, operands.last(count / 2));
  arguments += ", " + code.inputs(operands.first(count));
  return fmt::format("mma.sync.aligned.m{}n8{}.{} {};", 4 * count,
                     depth_and_types(product.element, results[0].dtype, ".row.col"),
                     ptx_type(results[0].dtype), arguments);
}

std::string copy_box(Binder& code, const gpu::Instruction& copy, Operands operands) {
  const std::string place = code.shared(operands[0], copy.immediate);
  const std::string map = code.expression('l', fmt::format("&map{}", copy.map));
  const std::string corner = code.inputs(operands.subspan(2));
  std::string signal = code.shared(operands[1]);
  if (copy.is_multicast) signal += ", " + code.expression('h', "(u16)((1 << cluster_size()) - 1)");
  return fmt::format(
      "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{} "
      "{}, [{}, {}], {};",
      operands.size() - 2, copy.is_multicast ? ".multicast::cluster" : "", place, map, corner,
      signal);
}

std::string arrive_in_cluster(Binder& code, const gpu::Instruction& arrival, Operands operands) {
  const std::string own = code.shared_address(operands[0]);
  const std::string far =
      code.prepare("mapa.shared::cluster.u32", fmt::format("{}, {}", own, code.input(operands[1])));
  return fmt::format("mbarrier.arrive.shared::cluster.b64 _, [{}+{}];", far, arrival.immediate);
}

std::string on_signal(Binder& code, const gpu::Instruction& instruction, Operands operands,
                      int architecture) {
  const std::string signal = code.shared(operands[0], instruction.immediate);
  const std::string value = operands.size() > 1 ? code.input(operands[1]) : "";
  switch (instruction.code) {
    case Code::InitSignal: return fmt::format("mbarrier.init.shared.b64 {}, {};", signal, value);
    case Code::HoldForChunks: return fmt::format("cp.async.mbarrier.arrive.shared.b64 {};", signal);
    case Code::Arrive:
      return value.empty()
                 ? fmt::format("mbarrier.arrive.shared.b64 _, {};", signal)
                 : fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, {}, {};", signal, value);
    default:
      return fmt::format(
          "{{ .reg .pred p; again: mbarrier.{}_wait.parity.shared.b64 p, {}, {}; @!p bra again; }}",
          architecture >= 90 ? "try" : "test", signal, value);
  }
}

}  // namespace

std::string matrix_ptx(Binder& code, const Named& named, int architecture) {
  const auto& [instruction, results, operands] = named;
  const int64_t immediate = instruction.immediate;
  switch (instruction.code) {
    case Code::CopyChunk: {
      const std::string place = code.shared(operands[0], immediate);
      const std::string source = code.input(operands[1]);
      return fmt::format("cp.async.cg.shared.global {}, [{}], 16, {};", place, source,
                         code.input(operands[2]));
    }
    case Code::CopyBox: return copy_box(code, instruction, operands);
    case Code::ArriveInCluster: return arrive_in_cluster(code, instruction, operands);
    case Code::FenceShared: return "fence.proxy.async.shared::cta;";
    case Code::LoadMatrices: {
      const std::string loaded = code.outputs(results, '=');
      return fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};", results.size(),
                         instruction.transposes ? ".trans" : "", loaded,
                         code.shared(operands[0], immediate));
    }
    case Code::StoreMatrices: {
      const std::string place = code.shared(operands[0], immediate);
      return fmt::format("stmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};", operands.size() - 1,
                         instruction.transposes ? ".trans" : "", place,
                         code.inputs(Operands(operands).subspan(1)));
    }
    case Code::WaveProduct: return wave_product(code, instruction, results, operands);
    case Code::FenceProducts: return "wgmma.fence.sync.aligned;";
    case Code::GroupProduct: return group_product(code, instruction, results, operands);
    case Code::CommitProducts: return "wgmma.commit_group.sync.aligned;";
    case Code::AwaitProducts: return fmt::format("wgmma.wait_group.sync.aligned {};", immediate);
    case Code::ShedRegisters:
    case Code::ClaimRegisters:
      return fmt::format("setmaxnreg.{}.sync.aligned.u32 {};",
                         instruction.code == Code::ShedRegisters ? "dec" : "inc", immediate);
    default: return on_signal(code, instruction, operands, architecture);
  }
}

// Naming the operands of a fence or a wait keeps the compiler from moving their other uses across.
std::string batch_statement(const std::vector<Named>& batch, const std::vector<Operand>& resident,
                            int architecture) {
  Statement code;
  for (const Operand& sum : resident) code.use_register(sum, resident_name(sum));
  for (const auto& [instruction, results, operands] : batch) {
    const bool is_product = instruction.code == Code::GroupProduct;
    code.outputs(is_product ? results : operands,
                 is_product && !instruction.form.has_addend ? '=' : '+');
  }
  std::string ptx;
  for (const Named& named : batch) {
    ptx += (ptx.empty() ? "" : "\\n") + matrix_ptx(code, named, architecture);
  }
  return code.finish(ptx);
}

std::string move_statement(const std::vector<Operand>& sums, bool is_inward) {
  Statement code;
  std::string ptx;
  for (const Operand& sum : sums) {
    ptx += is_inward ? fmt::format("mov.b32 {}, {};", resident_name(sum), code.input(sum))
                     : fmt::format("mov.b32 {}, {};", code.output(sum, '='), resident_name(sum));
  }
  return code.finish(ptx);
}

}  // namespace tilebound::cuda
