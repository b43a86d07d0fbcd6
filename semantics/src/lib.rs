//! What ops mean, as pure functions on values, for mliri.
