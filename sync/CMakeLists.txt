plait_add_library(sync PUBLIC plait::runtime)
