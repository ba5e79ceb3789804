// A parameter pack cannot be followed by a defaulted spawn site, so each function that starts tasks has an overload for
// every number of arguments. A header that declares such a function includes this after all its other includes, and
// overloads_end.hpp at its end, so that none of the macros reaches users' code. So it has no include guard.

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define PLAIT_PASS(x) static_cast<decltype(x)>(x)
#define PLAIT_PARAMETER(x) auto&& x
#define PLAIT_EACH_1(m) m(a1)
#define PLAIT_EACH_2(m) PLAIT_EACH_1(m), m(a2)
#define PLAIT_EACH_3(m) PLAIT_EACH_2(m), m(a3)
#define PLAIT_EACH_4(m) PLAIT_EACH_3(m), m(a4)
#define PLAIT_EACH_5(m) PLAIT_EACH_4(m), m(a5)
#define PLAIT_EACH_6(m) PLAIT_EACH_5(m), m(a6)
#define PLAIT_EACH_7(m) PLAIT_EACH_6(m), m(a7)
#define PLAIT_EACH_8(m) PLAIT_EACH_7(m), m(a8)
#define PLAIT_OVERLOAD(name, target, first, n)                                                               \
  decltype(auto) name(first what, PLAIT_EACH_##n(PLAIT_PARAMETER), ::plait::spawn_site site = PLAIT_HERE) { \
    return target(site, PLAIT_PASS(what), PLAIT_EACH_##n(PLAIT_PASS));                                       \
  }

/// Declares `name(first what, a1, ...)` for 1 to 8 further arguments. Each calls `target(site, what, a1, ...)`.
#define PLAIT_WITH_MORE_ARGUMENTS(name, target, first)                          \
  PLAIT_OVERLOAD(name, target, first, 1) PLAIT_OVERLOAD(name, target, first, 2) \
  PLAIT_OVERLOAD(name, target, first, 3) PLAIT_OVERLOAD(name, target, first, 4) \
  PLAIT_OVERLOAD(name, target, first, 5) PLAIT_OVERLOAD(name, target, first, 6) \
  PLAIT_OVERLOAD(name, target, first, 7) PLAIT_OVERLOAD(name, target, first, 8)

/// The same for a first argument of any type, and for 0 to 8 more.
#define PLAIT_WITH_ARGUMENTS(name, target)                                  \
  decltype(auto) name(auto&& what, ::plait::spawn_site site = PLAIT_HERE) { \
    return target(site, PLAIT_PASS(what));                                  \
  }                                                                         \
  PLAIT_WITH_MORE_ARGUMENTS(name, target, auto&&)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)
