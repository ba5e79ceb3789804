#pragma once

#include <plait/http/body.hpp>

namespace plait::http::internal {

/// What `start`, and then `rest` if there is one, decompress to. It holds little at a time, however much that is.
std::unique_ptr<body_source> gunzip(std::string start, std::unique_ptr<body_source> rest);

}  // namespace plait::http::internal
