//! MLIR text to a module and back, for mliri.
