#include "plugins/conformance/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

namespace tilebound::conformance {
namespace {

/// A worker sends packets: one of these, and then text. `kEnd` is followed by the outcome, and
/// `kMistake` by the error's code.
enum Tag : char { kBegin = 'b', kEnd = 'e', kReplaceMe = 'r', kFinished = 'f', kMistake = 'm' };
constexpr size_t kLongestPacket = 8192;

template <typename T>
T checked(T result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void send_packet(int channel, Tag tag, const std::string& text = {}) {
  const std::string packet = static_cast<char>(tag) + text;
  send(channel, packet.data(), std::min(packet.size(), kLongestPacket), MSG_NOSIGNAL);
}

[[noreturn]] void leave(int channel, Tag tag, const std::string& text = {}) {
  send_packet(channel, tag, text);
  _exit(0);
}

Verdict verdict_of(const Check& check, int channel) {
  try {
    check();
    return {Outcome::Passed};
  } catch (const Verdict& verdict) {
    return verdict;
  } catch (const Mistake& mistake) {
    leave(channel, kMistake,
          static_cast<char>(mistake.code) + mistake.message + '\0' + mistake.fix);
  } catch (const std::exception& error) {
    return {Outcome::Failed, error.what()};
  }
}

/// What a plugin prints goes to a file in memory, where checks can read it.
void become_worker() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  checked(dup2(checked(memfd_create("output", 0), "memfd_create"), STDOUT_FILENO), "dup2");
  fcntl(STDOUT_FILENO, F_SETFL, O_APPEND);
}

std::string describe_death(int status) {
  if (WIFEXITED(status))
    return fmt::format("the process exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  return fmt::format("the process crashed: {}{}", strsignal(signal),
                     signal == SIGSEGV ? ", as it does on touching the page next to a tensor" : "");
}

/// The supervisor's side of one worker.
class Worker {
 public:
  explicit Worker(const std::function<void(int)>& work) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    std::fflush(nullptr);
    id_ = checked(fork(), "fork");
    if (id_ == 0) {
      const Check whole = [&] {
        become_worker();
        work(ends[1]);
      };
      const Verdict verdict = verdict_of(whole, ends[1]);
      if (verdict.outcome != Outcome::Passed) {
        send_packet(ends[1], kEnd, static_cast<char>(Outcome::Failed) + verdict.detail);
      }
      leave(ends[1], kFinished);
    }
    close(ends[1]);
    channel_ = ends[0];
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    stop();
    close(channel_);
  }

  /// Passes on each result. Returns whether another worker should carry on.
  bool follow(int timeout_seconds, const std::function<void(Result)>& record) {
    constexpr const char* kBetweenChecks = "plugin/stop/between_checks";
    std::string current = kBetweenChecks;
    for (std::array<char, kLongestPacket> packet{};;) {
      pollfd wanted{channel_, POLLIN, 0};
      if (checked(poll(&wanted, 1, timeout_seconds * 1000), "poll") == 0) {
        record({current, Outcome::Failed,
                fmt::format("no answer in {} s; the later checks were not run", timeout_seconds)});
        return false;
      }
      const ssize_t size = recv(channel_, packet.data(), packet.size(), 0);
      if (size <= 0) {
        record({current, Outcome::Failed, describe_death(stop())});
        return current != kBetweenChecks;
      }
      const std::string text(packet.data() + 1, size - 1);
      if (packet[0] == kBegin) {
        current = text;
      } else if (packet[0] == kEnd) {
        record({std::exchange(current, kBetweenChecks), Outcome(text.at(0)), text.substr(1)});
      } else if (packet[0] == kMistake) {
        const size_t fix = text.rfind('\0');
        throw Mistake{text.at(0), text.substr(1, fix - 1), text.substr(fix + 1)};
      } else {
        return packet[0] == kReplaceMe;
      }
    }
  }

 private:
  /// Returns how it ended.
  int stop() {
    int status = 0;
    if (id_ > 0 && kill(id_, SIGKILL) == 0) waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

  pid_t id_ = 0;
  int channel_ = -1;
};

}  // namespace

Session::Session(int channel, const std::vector<Result>& earlier, std::string only)
    : channel_(channel), earlier_(earlier), only_(std::move(only)) {}

bool Session::is_due(const std::string& name) const {
  return name.find(only_) != std::string::npos &&
         std::ranges::count(earlier_, name, &Result::name) == 0;
}

void Session::run(const std::string& name, const Check& check) {
  if (is_due(name)) require(name, check);
}

void Session::run_afresh(const std::string& name, const Check& check) {
  if (is_due(name) && !is_fresh_) leave(channel_, kReplaceMe);
  run(name, check);
}

bool Session::require(const std::string& name, const Check& check) {
  const auto known = std::ranges::find(earlier_, name, &Result::name);
  if (known != earlier_.end()) return known->outcome == Outcome::Passed;

  is_fresh_ = false;
  send_packet(channel_, kBegin, name);
  const Verdict verdict = verdict_of(check, channel_);
  send_packet(channel_, kEnd, static_cast<char>(verdict.outcome) + verdict.detail);
  if (verdict.outcome == Outcome::Failed) leave(channel_, kReplaceMe);
  return verdict.outcome == Outcome::Passed;
}

std::string Session::take_output() {
  std::fflush(stdout);
  std::string text(checked(lseek(STDOUT_FILENO, 0, SEEK_END), "lseek"), '\0');
  checked(pread(STDOUT_FILENO, text.data(), text.size(), 0), "pread");
  checked(ftruncate(STDOUT_FILENO, 0), "ftruncate");
  return text;
}

std::vector<Result> supervise(const Request& request, const std::function<void(Session&)>& script,
                              const std::function<void(const Result&)>& on_result) {
  std::vector<Result> results;
  const auto work = [&](int channel) {
    Session session(channel, results, request.only);
    script(session);
  };
  const auto record = [&](Result result) { on_result(results.emplace_back(std::move(result))); };
  while (Worker(work).follow(request.timeout_seconds, record)) {
  }
  return results;
}

}  // namespace tilebound::conformance
