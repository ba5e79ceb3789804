// Removes the macros of overloads_begin.hpp.
#undef PLAIT_PASS
#undef PLAIT_PARAMETER
#undef PLAIT_EACH_1
#undef PLAIT_EACH_2
#undef PLAIT_EACH_3
#undef PLAIT_EACH_4
#undef PLAIT_EACH_5
#undef PLAIT_EACH_6
#undef PLAIT_EACH_7
#undef PLAIT_EACH_8
#undef PLAIT_OVERLOAD
#undef PLAIT_WITH_MORE_ARGUMENTS
#undef PLAIT_WITH_ARGUMENTS
