#pragma once

#include <atomic>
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
    auto* node = new Node{T(std::forward<Args>(args)...), head_.load(std::memory_order_relaxed)};
    head_.store(node, std::memory_order_release);
    return node->item;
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

  std::atomic<Node*> head_ = nullptr;
};

}  // namespace tilebound::host
