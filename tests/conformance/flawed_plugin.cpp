// The backend `flawed`: the plugin at $FLAWED_BASE, with the mistake that $FLAW names.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "runtime/ir/text.h"
#include "tests/conformance/first_device.h"

namespace tilebound::ir {
namespace {

const tb_plugin* honest = nullptr;
std::string_view flaw;

void plant_in_mask(OpKind kind, Mask& mask) {
  if (flaw == "store_end" && kind == OpKind::Store) mask.intervals.clear();
  if (flaw == "load_end" && kind == OpKind::Load) {
    for (Interval& interval : mask.intervals) interval.end = {};
  }
  if (flaw == "low_side") {
    for (Interval& interval : mask.intervals) interval.first = {};
  }
  if (flaw == "guard") mask.guard = {};
  if (flaw == "lanes") mask.lanes = {};
  std::erase_if(mask.intervals, [](const Interval& each) { return !each.first && !each.end; });
}

void plant(Op& op) {
  if (auto* access = std::get_if<Access>(&op.attribute)) plant_in_mask(op.kind, access->mask);
  if (flaw == "padding" && op.kind == OpKind::Pad) op.as<Padding>().mask = {};
  if (flaw == "rounding" && op.kind == OpKind::Round) op.kind = OpKind::Floor;
  if (flaw == "block_goes_on" && op.kind == OpKind::Check) op.kind = OpKind::Report;
}

tb_plugin_error* compile(tb_plugin_backend* backend, const tb_plugin_source* source,
                         tb_plugin_sink artifact, tb_plugin_sink report) {
  static tb_plugin_error refusal{.code = static_cast<int>(ErrorCode::Target) + 1, .message = "no"};
  if (flaw == "refuses_all") return &refusal;
  std::string text(source->ir, source->ir_size);
  if (text.starts_with(fmt::format("tilebound-ir {} ", kTextVersion))) {
    Program program = parse_program(text);
    for_each_op(program.body, std::function<void(Op&)>(plant));
    text = print_program(program);
  }
  const tb_plugin_source planted{sizeof planted, text.data(), text.size(), source->arch};
  return honest->compile(backend, &planted, artifact, report);
}

tb_plugin_error* list_devices(tb_plugin_backend* backend, const tb_plugin_device_info* const** out,
                              size_t* out_count) {
  tb_plugin_error* error = list_first_device(*honest, "flawed", backend, out, out_count);
  if (flaw == "short_table") {
    first_device.size = offsetof(tb_plugin_device_info, also_runs);
    first_device.also_runs_count = SIZE_MAX;  // Not to be read.
  }
  return error;
}

tb_plugin_error* launch(tb_plugin_program* program, const tb_plugin_launch* arguments) {
  if (flaw == "crashes") std::raise(SIGILL);
  if (flaw == "exits") _exit(0);
  if (flaw == "hangs") pause();
  return honest->launch(program, arguments);
}

tb_plugin_error* collect_fault(tb_plugin_device* device, tb_plugin_fault* fault) {
  tb_plugin_error* error = honest->collect_fault(device, fault);
  if (flaw == "loses_faults") fault->site = 0;
  if (flaw == "wrong_block") fault->coordinates[0] = 0;
  return error;
}

}  // namespace
}  // namespace tilebound::ir

const tb_plugin* tb_plugin_entry() {
  using namespace tilebound::ir;
  flaw = std::getenv("FLAW");
  if (flaw == "crashes_at_once") std::abort();
  void* library = dlopen(std::getenv("FLAWED_BASE"), RTLD_NOW);
  honest = reinterpret_cast<decltype(&tb_plugin_entry)>(dlsym(library, "tb_plugin_entry"))();
  static tb_plugin table = *honest;
  table.compile = compile;
  table.list_devices = list_devices;
  table.launch = launch;
  table.collect_fault = collect_fault;
  if (flaw == "refuses_all") table.destroy_error = [](tb_plugin_error*) {};
  if (flaw == "no_zeroing") table.zero = [](auto...) -> tb_plugin_error* { return nullptr; };
  if (flaw == "short_table") table.size = offsetof(tb_plugin, is_capturing);
  return &table;
}
