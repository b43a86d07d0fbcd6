//! A reference interpreter for MLIR.
