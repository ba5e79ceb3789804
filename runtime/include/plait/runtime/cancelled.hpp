#pragma once

namespace plait {

/// Thrown by a wait when *this* task is cancelled. It is no `std::exception`, so ordinary handlers let it pass.
struct cancelled final {};

}  // namespace plait
