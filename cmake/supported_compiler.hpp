// Preprocessed by choose_compiler.cmake to try each candidate.
#if defined(__clang__) ? __clang_major__ < 17 : __GNUC__ < 13
#error "unsupported compiler"
#endif
