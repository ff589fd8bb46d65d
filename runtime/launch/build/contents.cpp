#include <nlohmann/json.hpp>

#include "runtime/compile/bundle/bundle.h"
#include "runtime/launch/build/build.h"

namespace tilebound::launch {
namespace {

namespace bundle = compile::bundle;
using Json = nlohmann::ordered_json;

Json describe(const bundle::HeldKernel& kernel, const bundle::StoredSpecialisation& stored) {
  Json sizes = Json::array();
  const compile::Pins pins = kernel.read_pins(stored);
  for (const compile::Pins::Pin& pin : pins.list()) sizes.push_back(pin.to_string());
  return {{"instance", compile::describe_instance(kernel.declared(), stored.key)},
          {"sizes", sizes},
          {"form", compile::describe_form(kernel.declared(), stored.key)},
          {"variants", Json::object()}};
}

/// A specialisation that several targets have is listed once.
Json describe(const bundle::HeldKernel& kernel) {
  const std::vector<bundle::Target>& targets = kernel.bundle().index.targets;
  Json specialisations = Json::array();
  Json tunings = Json::array();
  std::map<std::string, size_t> places;
  for (size_t target = 0; target < targets.size(); ++target) {
    const bundle::Shelf shelf = kernel.read_shelf(target);
    const std::string name = targets[target].name();
    for (const bundle::StoredSpecialisation& stored : shelf.specialisations) {
      const Json entry = describe(kernel, stored);
      const auto [place, is_new] = places.try_emplace(
          fmt::format("{} {}", stored.forms[0].proof,
                      entry.dump(-1, ' ', false, Json::error_handler_t::replace)),
          specialisations.size());
      if (is_new) specialisations.push_back(entry);
      size_t variants = 0;
      for (const bundle::Form& form : stored.forms) variants += form.variants.size();
      specialisations[place->second]["variants"][name] = variants;
    }
    std::map<std::string, size_t> size_classes;
    for (const Tuned& tuned : shelf.tunings) ++size_classes[tuned.model];
    for (const auto& [model, count] : size_classes) {
      tunings.push_back({{"target", name}, {"model", model}, {"size_classes", count}});
    }
  }
  return {
      {"name", kernel.declared().name}, {"specialisations", specialisations}, {"tunings", tunings}};
}

}  // namespace

std::string report_bundle(const bundle::Bundle& bundle) {
  bundle.file.verify_all();
  Json targets = Json::array();
  for (const bundle::Target& target : bundle.index.targets) targets.push_back(target.name());
  Json kernels = Json::array();
  for (size_t k = 0; k < bundle.index.kernels.size(); ++k) {
    kernels.push_back(describe(bundle::HeldKernel(bundle, k)));
  }
  const Json report = {{"version", bundle.file.version()},
                       {"bytes", bundle.file.size()},
                       {"source", bundle.source->name},
                       {"targets", targets},
                       {"kernels", kernels}};
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilebound::launch
