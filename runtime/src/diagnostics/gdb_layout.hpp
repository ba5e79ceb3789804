// Tells tools/plait-gdb.py where things are, so that it needs no debug information. The symbol `plait_layout` holds a
// JSON object of addresses, offsets and bit masks.
#pragma once

namespace plait::detail {

/// It does so once per process.
void publish_layout();

}  // namespace plait::detail
