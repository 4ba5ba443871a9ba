//! Internal to brine: reads LLVM bitcode into the graph IR.
