// The device `planted`: the first device of the plugin at $PLANTED_INTO, with two mistakes that the
// property tests must notice. Each interval of an access ends one lane late, or for packed elements
// a store gives each lane to another thread, as if no check had refused that.
#include <dlfcn.h>

#include <cstdlib>

#include "runtime/ir/text.h"
#include "tests/conformance/first_device.h"

namespace tilebound::ir {
namespace {

const tb_plugin* honest = nullptr;

void split_bytes(Access& store) {
  store.placement = {};
  for (int64_t lane = 0; lane < lane_count(store.shape); ++lane) {
    store.placement.threads.push_back(lane % 32);
    store.placement.registers.push_back(lane / 32);
  }
}

void plant_mistakes(Program& program, Region& region) {
  std::vector<Op> ops;
  const auto add = [&](OpKind kind, std::vector<Value> operands, const Attribute& attribute = {}) {
    ops.push_back({kind, std::move(operands), {program.add_value({})}, attribute});
    return ops.back().result();
  };
  const auto constant = [&](Bits value) { return add(OpKind::Constant, {}, Literal{value}); };
  for (Op& op : region.ops) {
    for (Region& inner : op.regions) plant_mistakes(program, inner);
    auto* access = std::get_if<Access>(&op.attribute);
    if (access && is_packed(program.tensors[access->tensor].dtype)) {
      if (op.kind == OpKind::Store) split_bytes(*access);
    } else if (access) {
      for (Interval& interval : access->mask.intervals) {
        if (!interval.end) continue;
        const Value late = add(OpKind::Add, {interval.end, constant(1)});
        interval.end = add(OpKind::Min, {late, constant(access->shape[interval.axis])});
        interval.multiple = 1;
      }
    }
    ops.push_back(std::move(op));
  }
  region.ops = std::move(ops);
}

tb_plugin_error* compile(tb_plugin_backend* backend, const tb_plugin_source* source,
                         tb_plugin_sink artifact, tb_plugin_sink report) {
  Program program = parse_program({source->ir, source->ir_size});
  plant_mistakes(program, program.body);
  const std::string text = print_program(program);
  const tb_plugin_source planted{sizeof planted, text.data(), text.size(), source->arch};
  return honest->compile(backend, &planted, artifact, report);
}

tb_plugin_error* list_devices(tb_plugin_backend* backend, const tb_plugin_device_info* const** out,
                              size_t* out_count) {
  return list_first_device(*honest, "planted", backend, out, out_count);
}

}  // namespace
}  // namespace tilebound::ir

const tb_plugin* tb_plugin_entry() {
  using namespace tilebound::ir;
  const char* path = std::getenv("PLANTED_INTO");
  void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
  if (!library) return nullptr;
  honest = reinterpret_cast<decltype(&tb_plugin_entry)>(dlsym(library, "tb_plugin_entry"))();
  static tb_plugin table = *honest;
  table.compile = compile;
  table.list_devices = list_devices;
  return &table;
}
