//! The machine, the dialects and the runtime library of mliri.
