//! What comes of a call.

use crate::array::Array;
use crate::buffer::Buffer;
use crate::error::Error;
use crate::value::Value;

/// What a run that ended well has left.
///
/// ```
/// use mliri::{Module, Value};
///
/// let module = Module::parse(
///     "func.func @fill(%x: i32, %out: memref<?xi32>) {
///        linalg.fill ins(%x : i32) outs(%out : memref<?xi32>)
///        vector.print %x : i32
///        return
///      }",
/// )?;
/// let outcome = module.call("fill").arg(7).arg([0, 0, 0]).run()?;
/// assert_eq!(outcome.buffer(1), Some(&Value::from([7, 7, 7])));
/// assert_eq!(outcome.stdout(), b"7\n");
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) results: Vec<Value>,
    /// By argument.
    pub(crate) buffers: Vec<Option<Value>>,
    pub(crate) contents: Vec<(Buffer, Array)>,
    pub(crate) exit_status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) warnings: Vec<Error>,
    pub(crate) steps: u64,
}

impl Outcome {
    /// What the function returned. A memref gives its elements.
    pub fn results(&self) -> &[Value] {
        &self.results
    }

    /// What the buffer that was this argument holds now, in the form in which it was given.
    /// [`Value::Bytes`] of which some are poison or undef come as a tensor of `i8`.
    pub fn buffer(&self, argument: usize) -> Option<&Value> {
        self.buffers.get(argument)?.as_ref()
    }

    /// The bytes that a [`Buffer`] of the call holds now, with those that are undefined masked.
    pub fn contents(&self, buffer: &Buffer) -> Option<&Array> {
        let (_, bytes) = self.contents.iter().find(|(known, _)| known == buffer)?;
        Some(bytes)
    }

    /// Present if the program called `exit`, and then there are no results.
    pub fn exit_status(&self) -> Option<i32> {
        self.exit_status
    }

    /// What the program printed on standard output.
    pub fn stdout(&self) -> &[u8] {
        &self.stdout
    }

    /// What the program printed on standard error.
    pub fn stderr(&self) -> &[u8] {
        &self.stderr
    }

    /// What was suspect without being undefined, such as printing poison.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// How many ops ran.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}
