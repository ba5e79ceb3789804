if(PLAIT_TLS AND OpenSSL_FOUND)
  plait_add_library(tls PUBLIC plait::io PRIVATE OpenSSL::SSL)
endif()
