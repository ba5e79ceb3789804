#pragma once

namespace plait::lowlevel {

/// The links of an element of an `intrusive_list`.
struct list_links {
  list_links* next = nullptr;
  list_links* previous = nullptr;
};

/// A doubly linked list, one pointer in size, of elements that derive from `list_links`. It owns none of them.
template <class T>
class intrusive_list {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  /// Null if the list is empty.
  T* front() const noexcept { return static_cast<T*>(first_); }
  T* back() const noexcept { return empty() ? nullptr : static_cast<T*>(first_->previous); }
  /// Null after the last.
  static T* after(const T& element) noexcept { return static_cast<T*>(element.list_links::next); }
  /// Null before the first.
  T* before(const T& element) const noexcept {
    return &element == front() ? nullptr : static_cast<T*>(element.list_links::previous);
  }

  void push_back(T& element) noexcept {
    list_links& added = element;
    added.next = nullptr;
    if (first_ == nullptr) {
      first_ = added.previous = &added;
    } else {
      added.previous = first_->previous;
      added.previous->next = first_->previous = &added;
    }
  }

  void push_front(T& element) noexcept {
    list_links& added = element;
    added.next = first_;
    added.previous = first_ == nullptr ? &added : first_->previous;
    if (first_ != nullptr) first_->previous = &added;
    first_ = &added;
  }

  /// Moves every element of `other` to the back.
  void splice_back(intrusive_list& other) noexcept {
    list_links* const added = other.first_;
    other.first_ = nullptr;
    if (first_ == nullptr) {
      first_ = added;
    } else if (added != nullptr) {
      list_links* const last = added->previous;
      added->previous = first_->previous;
      added->previous->next = added;
      first_->previous = last;
    }
  }

  /// At the back if `later` is null.
  void insert_before(T* later, T& element) noexcept {
    if (later == nullptr) return push_back(element);
    if (later == front()) return push_front(element);
    list_links& added = element;
    added.next = later;
    added.previous = added.next->previous;
    added.previous->next = added.next->previous = &added;
  }

  void remove(T& element) noexcept {
    const list_links& gone = element;
    if (&gone == first_) {
      first_ = gone.next;
      if (first_ != nullptr) first_->previous = gone.previous;
    } else {
      gone.previous->next = gone.next;
      (gone.next != nullptr ? gone.next : first_)->previous = gone.previous;
    }
  }

  /// Null if the list is empty.
  T* pop_front() noexcept {
    T* element = front();
    if (element != nullptr) remove(*element);
    return element;
  }

 private:
  list_links* first_ = nullptr;  // its `previous` is the last element, whose `next` is null
};

}  // namespace plait::lowlevel
