// Chooses the Asio of this translation unit: Boost's if PLAIT_BOOST_ASIO is defined, if only Boost's has been included
// so far, or if there is no other; else the standalone one. The bridge's names lie in an inline namespace for each, so
// one program may use both.
#pragma once

#include <system_error>
#include <utility>  // Older Asio uses std::exchange without including it.

#if !defined(PLAIT_BOOST_ASIO) && (!__has_include(<asio.hpp>) || (defined(BOOST_ASIO_DECL) && !defined(ASIO_DECL)))
#define PLAIT_BOOST_ASIO
#endif

#ifdef PLAIT_BOOST_ASIO
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/system/system_error.hpp>
#define PLAIT_ASIO boost::asio
#define PLAIT_ASIO_ERRORS ::boost::system
#define PLAIT_ASIO_FLAVOUR with_boost_asio
#else
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/buffer.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/dispatch.hpp>
#include <asio/error.hpp>
#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/system_error.hpp>
#include <asio/system_executor.hpp>
#define PLAIT_ASIO asio
#define PLAIT_ASIO_ERRORS ::asio
#define PLAIT_ASIO_FLAVOUR with_standalone_asio
#endif

#if defined(PLAIT_BOOST_ASIO) ? defined(BOOST_ASIO_EXECUTION_INLINE_EXCEPTION_HANDLING_HPP) \
                              : defined(ASIO_EXECUTION_INLINE_EXCEPTION_HANDLING_HPP)
#define PLAIT_ASIO_HAS_INLINE_EXCEPTION_HANDLING
#endif

namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail {

namespace net = ::PLAIT_ASIO;
using PLAIT_ASIO_ERRORS::error_code;
using PLAIT_ASIO_ERRORS::system_error;

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail
