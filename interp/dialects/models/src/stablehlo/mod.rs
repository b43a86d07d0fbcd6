//! The `stablehlo` dialect, with `chlo` above it and the dialects of its tests.
//!
//! The verifier has held each op's types to the constraints of the specification, and `boundary`
//! does so for sizes that are known only now. So the functions here are the rules alone.

mod accuracy;
mod body;
mod boundary;
mod checking;
mod chlo;
mod collectives;
mod comparing;
mod control;
mod conversion;
mod custom_calls;
mod doubles;
mod elementwise;
mod fft;
mod groups;
mod indexing;
mod matrices;
mod moving;
mod normalization;
mod processes;
mod products;
mod quantization;
mod random;
mod reducing;
mod rules;
mod slicing;
mod sorting;

use mliri_machine::registry::Ops;

pub(crate) use self::sorting::Sort;

pub fn register(ops: &mut Ops) {
    checking::register(ops);
    chlo::register(ops);
    collectives::register(ops);
    control::register(ops);
    conversion::register(ops);
    custom_calls::register(ops);
    elementwise::register(ops);
    fft::register(ops);
    indexing::register(ops);
    matrices::register(ops);
    moving::register(ops);
    normalization::register(ops);
    processes::register(ops);
    products::register(ops);
    random::register(ops);
    reducing::register(ops);
    slicing::register(ops);
    sorting::register(ops);
}
