// Sockets, pipes, files, signals and child processes.
#pragma once

#include <plait/io/address.hpp>
#include <plait/io/buffer.hpp>
#include <plait/io/buffered_reader.hpp>
#include <plait/io/buffered_writer.hpp>
#include <plait/io/copy.hpp>
#include <plait/io/errors.hpp>
#include <plait/io/fd_watch.hpp>
#include <plait/io/file.hpp>
#include <plait/io/memory_stream.hpp>
#include <plait/io/pipe.hpp>
#include <plait/io/poller.hpp>
#include <plait/io/process.hpp>
#include <plait/io/readiness.hpp>
#include <plait/io/resolve.hpp>
#include <plait/io/serve.hpp>
#include <plait/io/signal_set.hpp>
#include <plait/io/stream.hpp>
#include <plait/io/tcp.hpp>
#include <plait/io/udp.hpp>
#include <plait/io/unix.hpp>
#include <plait/runtime.hpp>
