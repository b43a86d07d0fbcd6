//! The command line of mliri.
