// Generates text with GPT-2, greedily. Every operation on a number is a kernel of gpt2.tb.
#include <CLI/CLI.hpp>
#include <chrono>
#include <iostream>
#include <optional>

#include "model.h"
#include "replay.h"
#include "tokenizer.h"

namespace gpt2 {
namespace {

using Clock = std::chrono::steady_clock;

struct Options {
  std::string folder;
  std::string prompt;
  std::vector<int32_t> prompt_tokens;
  std::string device;
  int32_t count = 32;
  bool prints_numbers = false;
};

void check_prompt(const std::vector<int32_t>& prompt, int64_t count, const Config& config) {
  if (prompt.empty()) throw std::runtime_error("the prompt is empty");
  if (std::ssize(prompt) + count > config.context) {
    throw std::runtime_error(std::to_string(prompt.size()) + " tokens of prompt and " +
                             std::to_string(count) + " new ones do not fit the model's " +
                             std::to_string(config.context));
  }
}

/// `times` has the prompt's pass, and then each decode step.
void report_speed(std::vector<double> times, const tb::Device& device) {
  const double total = std::reduce(times.begin(), times.end());
  std::ranges::sort(times);
  std::cerr << times.size() << " tokens on " << device.info().name << ": "
            << static_cast<double>(times.size()) / total << " tokens/s, median step "
            << times[times.size() / 2] * 1e6 << " us\n";
}

void generate(const Options& options) {
  const Checkpoint checkpoint(options.folder);
  std::optional<Tokenizer> tokenizer;
  if (options.prompt_tokens.empty() || !options.prints_numbers) tokenizer.emplace(options.folder);
  const std::vector<int32_t> prompt =
      options.prompt_tokens.empty() ? tokenizer->encode(options.prompt) : options.prompt_tokens;
  check_prompt(prompt, options.count, checkpoint.config());
  const auto print = [&](int32_t token) {
    std::cout << (options.prints_numbers ? std::to_string(token) + " " : tokenizer->decode(token))
              << std::flush;
  };

  const tb::Runtime runtime;
  const tb::Device device =
      options.device.empty() ? runtime.best_device() : runtime.device(options.device);
  const Model model(runtime, device, checkpoint);
  const int64_t length = std::ssize(prompt) + options.count;
  const Sequence sequence = model.start(prompt, length);
  const Work read_prompt = model.record(sequence, std::ssize(prompt));
  const Work step = replay_of(device, model.record(sequence, 1));

  std::ranges::for_each(prompt, print);
  std::vector<double> times;
  for (int64_t at = std::ssize(prompt); at < length; ++at) {
    const auto start = Clock::now();
    (times.empty() ? read_prompt : step)(nullptr);
    int32_t token = 0;
    sequence.tokens.buffer().read(&token, sizeof token, at * sizeof token);
    device.poll_fault();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    print(token);
    if (token == checkpoint.config().end_token) break;
  }
  std::cout << '\n';
  report_speed(times, device);
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) try {
  gpt2::Options options;
  CLI::App app("Continues a prompt with GPT-2's likeliest tokens.");
  app.add_option("folder", options.folder, "With config.json, model.safetensors and tokenizer.json")
      ->required();
  CLI::Option* text = app.add_option("prompt", options.prompt, "The text to continue");
  app.add_option("--tokens", options.prompt_tokens, "A prompt of token numbers")->excludes(text);
  app.add_option("-n,--count", options.count, "The most new tokens")
      ->check(CLI::Range(1, INT32_MAX))
      ->capture_default_str();
  app.add_flag("--numbers", options.prints_numbers, "Print token numbers instead of text");
  app.add_option("--device", options.device, "Such as cpu or cuda:0; else the best one present");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  gpt2::generate(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
