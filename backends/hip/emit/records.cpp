#include "backends/hip/emit/records.h"

#include "backends/hip/emit/print_buffer.h"
#include "backends/llvm/conversion.h"
#include "backends/llvm/function.h"
#include "plugins/abi/tilebound_plugin.h"

namespace tilebound::hip {
namespace {

using llvm::Element;
using llvm::Function;
using llvm::Val;

Val word_at(Val pointer, size_t index) {
  Function& code = *pointer.function;
  return code.advance(pointer, Element::I64, code.integer(static_cast<int64_t>(index)));
}

void store_words(Val pointer, std::span<const Val> words) {
  for (size_t k = 0; k < words.size(); ++k) pointer.function->store(word_at(pointer, k), words[k]);
}

}  // namespace

void record_fault(const FaultChannel& channel, uint64_t site, std::span<const Val> coordinates,
                  std::span<const Val> values) {
  Function& code = *channel.record.function;
  const auto field = [&](size_t offset) {
    return word_at(channel.record, offset / sizeof(uint64_t));
  };
  const Val unclaimed = code.constant(Element::I32, 0);
  code.when(
      equal(code.atomic_compare_exchange(channel.claim, unclaimed, unclaimed + 1), unclaimed), [&] {
        store_words(field(offsetof(tb_plugin_fault, coordinates)), coordinates);
        store_words(field(offsetof(tb_plugin_fault, values)), values);
        code.store(field(offsetof(tb_plugin_fault, program_id)), channel.tag);
        // The host takes the site as the sign that the record is whole.
        code.publish(field(offsetof(tb_plugin_fault, site)), code.constant(Element::I64, site));
      });
}

void record_line(Val buffer, const ir::Message& message, std::span<const ir::DType> dtypes,
                 std::span<const Val> values) {
  Function& code = *buffer.function;
  const std::vector<uint64_t> heading = line_heading(message, dtypes);
  std::vector<Val> bits;
  for (size_t k = 0; k < values.size(); ++k) bits.push_back(to_bits(dtypes[k], values[k]));

  const Val length = code.constant(Element::I64, heading[0]);
  const Val start = code.atomic_update(llvm::Rmw::Add, buffer, length) + 1;
  const Val line = code.advance(buffer, Element::I64, start);
  const auto write = [&] {
    const Val source = code.constant_array(std::span(heading));
    code.count(code.integer(0), code.integer(std::ssize(heading)), 1, [&](Val k) {
      code.store(code.advance(line, Element::I64, k),
                 code.load(code.advance(source, Element::I64, k), Element::I64));
    });
    store_words(word_at(line, heading.size()), bits);
  };
  const auto mark_end = [&] {
    code.when(start < kPrintWords, [&] { code.store(line, code.integer(0)); });
  };
  code.branch(start + length <= kPrintWords, write, mark_end);
}

}  // namespace tilebound::hip
