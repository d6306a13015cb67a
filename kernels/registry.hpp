#pragma once

#include <deque>
#include <utility>

namespace opbench {

// Every Entry that a linked file has registered, so that adding one edits no central list.
template <class Entry>
std::deque<Entry>& registered() {
  static std::deque<Entry> entries;
  return entries;
}

// Define one at namespace scope to add an entry at start-up.
template <class Entry>
struct Registration {
  explicit Registration(Entry entry) { registered<Entry>().push_back(std::move(entry)); }
};

}  // namespace opbench
