# The sources do not include Asio, so one library serves every version of both flavours. Users link their own.
plait_add_library(asio PUBLIC plait::io)
