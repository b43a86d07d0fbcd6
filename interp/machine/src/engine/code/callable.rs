//! What the block tier must know of a function to call it.

use mliri_ir::{Op, Type};

use crate::engine::program::{Program, Signature};
use crate::instruction::{ADDRESSABLE, Expectation, Form, SignatureId, Slot};
use crate::memory::Request;
use crate::stop::require;

/// A function that is called by copying its arguments' slots.
pub struct Callable {
    pub signature: SignatureId,
    /// For each slot of the parameters, the bits of `meta` that must be clear.
    pub undef_mask: Vec<u64>,
    /// For the slots of which more is promised.
    pub expectations: Vec<(Slot, Expectation)>,
    /// The parameters that get a copy of this many bytes, in an allocation of their own.
    pub copies: Vec<(Slot, u64, Request)>,
}

impl Callable {
    /// `promised` gives the expectations for the slots of a parameter, or none if nothing is
    /// promised of it.
    pub fn new(
        function: Op<'_>,
        convention: &str,
        program: &Program,
        promised: impl Fn(usize, &Type) -> Option<Vec<Expectation>>,
    ) -> Option<Self> {
        let signature = Signature::of(function)?;
        let mut undef_mask = Vec::new();
        let mut expectations = Vec::new();
        for (index, ty) in signature.parameters.iter().enumerate() {
            let promises = promised(index, ty)?;
            let end = undef_mask.len() + Form::of(ty, program.layout())?.slots();
            require(end < ADDRESSABLE)?;
            expectations.extend(
                (undef_mask.len() as Slot..)
                    .zip(promises.iter().copied())
                    .filter(|(_, promise)| !promise.is_only_of_definedness()),
            );
            undef_mask.extend(promises.iter().map(|promise| promise.undef_mask));
            undef_mask.resize(end, 0);
        }
        Some(Self {
            signature: program.signature_id(signature, convention),
            undef_mask,
            expectations,
            copies: Vec::new(),
        })
    }
}
