//! A thread as reports name it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadName {
    /// In order of creation. The main thread is 0.
    Cpu(u32),
    Grid {
        /// In the grid.
        block: [u32; 3],
        /// In the block. Absent if the block has only one thread, as a Triton program does.
        thread: Option<[u32; 3]>,
        /// It was spawned by the thread at these coordinates.
        is_spawned: bool,
    },
}

impl fmt::Display for ThreadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Cpu(0) => f.write_str("the main thread"),
            Self::Cpu(number) => write!(f, "thread {number}"),
            Self::Grid {
                block: [x, y, z],
                thread,
                is_spawned,
            } => {
                if is_spawned {
                    f.write_str("a thread spawned by ")?;
                }
                if let Some([x, y, z]) = thread {
                    write!(f, "thread ({x}, {y}, {z}) of ")?;
                }
                write!(f, "block ({x}, {y}, {z})")
            }
        }
    }
}
