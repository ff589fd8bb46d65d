#pragma once

#include <atomic>
#include <mutex>
#include <utility>

namespace tilebound::host {

/// A list that only grows, so that it can be read with no lock while another thread adds to it.
/// Items never move. Those who add must take turns.
template <typename T>
class AppendList {
 public:
  AppendList() = default;
  AppendList(const AppendList&) = delete;
  AppendList& operator=(const AppendList&) = delete;
  ~AppendList() {
    for (Node* node = head_.load(); node != nullptr;) delete std::exchange(node, node->next);
  }

  template <typename... Args>
  const T& add(Args&&... args) {
    return add_made([&] { return T(std::forward<Args>(args)...); });
  }

  /// The item that `matches`, or else the one that `make` returns. Only making takes `turn`.
  template <typename Predicate, typename Maker>
  const T& find_or_add(std::mutex& turn, const Predicate& matches, const Maker& make) {
    if (const T* found = find(matches)) return *found;
    const std::lock_guard lock(turn);
    const T* found = find(matches);
    return found != nullptr ? *found : add_made(make);
  }

  /// The newest item that `matches`, or null.
  template <typename Predicate>
  const T* find(const Predicate& matches) const {
    for (Node* node = head_.load(std::memory_order_acquire); node != nullptr; node = node->next) {
      if (matches(std::as_const(node->item))) return &node->item;
    }
    return nullptr;
  }

  template <typename Visitor>
  void for_each(const Visitor& visit) const {
    find([&](const T& item) { return visit(item), false; });
  }

 private:
  struct Node {
    T item;
    Node* next;
  };

  template <typename Maker>
  const T& add_made(const Maker& make) {
    auto* node = new Node{make(), head_.load(std::memory_order_relaxed)};
    head_.store(node, std::memory_order_release);
    return node->item;
  }

  std::atomic<Node*> head_ = nullptr;
};

}  // namespace tilebound::host
