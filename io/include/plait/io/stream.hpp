#pragma once

#include <plait/io/buffer.hpp>
#include <plait/runtime/lowlevel/operation.hpp>

#include <string>

namespace plait {
namespace io_detail {

template <class Op, class T>
concept operation_returning = lowlevel::selectable<Op> && std::same_as<lowlevel::await_result<Op>, T>;

}  // namespace io_detail

/// Bytes in order, in each direction: `tcp_stream`, `unix_stream`, `pipe_end`, `memory_stream` and `tls_stream`. Each
/// member means what it does in `descriptor_stream`.
template <class S>
concept byte_stream = requires(S& stream, mutable_buffer room, const_buffer bytes) {
  { stream.read(room) } -> io_detail::operation_returning<std::size_t>;
  { stream.read_exact(room) } -> io_detail::operation_returning<void>;
  { stream.write(bytes) } -> io_detail::operation_returning<std::size_t>;
  { stream.write_all(bytes) } -> io_detail::operation_returning<void>;
  { stream.readable() } -> io_detail::operation_returning<void>;
  { stream.writable() } -> io_detail::operation_returning<void>;
  { stream.try_read(room) } noexcept -> std::same_as<result<std::size_t>>;
  { stream.try_write(bytes) } noexcept -> std::same_as<result<std::size_t>>;
  { stream.is_open() } noexcept -> std::same_as<bool>;
  { stream.name() } -> std::same_as<std::string>;
  stream.shutdown_write();
  { stream.close() } noexcept;
  { stream.abort() } noexcept;
};

}  // namespace plait
