#include <plait/io/detail/argument.hpp>

#include <vector>

namespace plait::io_detail {

const_buffer copy_into(storage_ptr& owner, const_buffer bytes) {
  return store_in(owner, std::vector(bytes.begin(), bytes.end()));
}

parts_argument::parts parts_argument::copy(storage_ptr& owner) const {
  struct copies {
    std::vector<const_buffer> list;
    std::vector<storage_ptr> bytes;
  };
  copies& kept = store_in(owner, copies{{parts_.begin(), parts_.end()}, {}});
  for (const_buffer& part : kept.list) {
    if (part.views_temporary()) part = copy_into(kept.bytes.emplace_back(), part);
  }
  return kept.list;
}

}  // namespace plait::io_detail
