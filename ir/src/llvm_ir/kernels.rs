//! What LLVM IR for NVIDIA's GPUs says of its kernels, as the attributes of the `nvvm` dialect.

use super::Reader;
use super::metadata::{Metadata, Node};
use super::operation::Operation;
use crate::builder::Built;
use crate::uniqued::Attr;

/// The attributes that give sizes along x, y and z. Up to LLVM 20 each axis was an annotation, with
/// this key and the letter of the axis.
const SIZES: [(&str, &str); 3] = [
    ("nvvm.reqntid", "reqntid"),
    ("nvvm.maxntid", "maxntid"),
    ("nvvm.cluster_dim", "cluster_dim_"),
];

const WARP_SIZE: i64 = 32;
/// The shared memory that a block can have on Hopper and Blackwell: 227 KiB.
const MOST_SHARED_BYTES: i64 = 227 << 10;

/// The numbers in the value of the string attribute `"key"="1,2"`.
fn numbers_of(function: &Operation, key: &str) -> Option<Vec<i64>> {
    let value = |attribute: &Attr| match attribute.as_array()? {
        [name, value] if name.as_str() == Some(key) => value.as_str().map(str::to_owned),
        _ => None,
    };
    let text = function
        .get("passthrough")?
        .as_array()?
        .iter()
        .find_map(value)?;
    text.split(',')
        .map(|size| size.trim().parse().ok())
        .collect()
}

const REFLECTED_FLAGS: [&str; 2] = ["nvvm-reflect-ftz", "nvvm-reflect-prec-sqrt"];

impl Reader<'_> {
    /// `!nvvm.annotations = !{!0, …}`, where each node is `!{ptr @function, !"key", i32 value, …}`.
    pub(super) fn read_kernel_annotations(&mut self) -> Built<()> {
        let Some(&list) = self.outline.named_metadata.get("nvvm.annotations") else {
            return Ok(());
        };
        for node in self.items(Node(list))?.iter().filter_map(Metadata::as_node) {
            let items = self.items(node)?;
            let Some(function) = items.first().and_then(|it| it.as_value()?.as_symbol()) else {
                continue;
            };
            let annotation = |pair: &[Metadata]| {
                Some((pair[0].as_string()?.clone(), pair.get(1)?.as_integer()?))
            };
            let annotations = self.kernel_annotations.entry(function.clone()).or_default();
            annotations.extend(items[1..].chunks(2).filter_map(annotation));
        }
        Ok(())
    }

    /// The module's flags are not kept, but those that `__nvvm_reflect` answers with go on its
    /// declaration. Each node is `!{i32 behaviour, !"key", i32 value}`.
    pub(super) fn add_reflected_flags(&mut self, declaration: &mut Operation) -> Built<()> {
        let Some(&list) = self.outline.named_metadata.get("llvm.module.flags") else {
            return Ok(());
        };
        for node in self.items(Node(list))?.iter().filter_map(Metadata::as_node) {
            let items = self.items(node)?;
            let key = items.get(1).and_then(|key| key.as_string()?.as_str());
            let name = REFLECTED_FLAGS.into_iter().find(|&name| key == Some(name));
            if let Some((name, value)) = name.zip(items.get(2).and_then(Metadata::as_integer)) {
                declaration.set(name, self.make().integer(32, value));
            }
        }
        Ok(())
    }

    fn annotation(&self, function: &str, key: &str) -> Option<i64> {
        let mut annotations = self.kernel_annotations.get(function)?.iter();
        let (_, value) = annotations.find(|(name, _)| name.as_str() == Some(key))?;
        Some(*value)
    }

    fn annotated_sizes(&self, function: &str, key: &str) -> Option<Vec<i64>> {
        self.kernel_annotations.get(function)?;
        let sizes = ["x", "y", "z"].map(|axis| self.annotation(function, &[key, axis].concat()));
        let is_stated = sizes.iter().any(Option::is_some);
        is_stated.then(|| sizes.map(|size| size.unwrap_or(1)).into())
    }

    pub(super) fn add_kernel_attributes(&mut self, name: &str, function: &mut Operation) {
        let convention = function.get("CConv").and_then(Attr::keyword);
        if convention != Some("ptx_kernelcc") && self.annotation(name, "kernel") != Some(1) {
            return;
        }
        function.set("nvvm.kernel", self.make().unit());
        for (attribute, key) in SIZES {
            let sizes = numbers_of(function, attribute).or_else(|| self.annotated_sizes(name, key));
            if let Some(sizes) = sizes {
                function.set(attribute, self.make().dense_array(32, &sizes));
            }
        }
        if let Some(&[blocks]) = numbers_of(function, "nvvm.maxclusterrank").as_deref() {
            function.set("nvvm.cluster_max_blocks", self.make().integer(32, blocks));
        }
    }

    /// Gives a module of Triton the attributes that it had in MLIR, from which a launch takes its
    /// defaults. LLVM IR does not say how much shared memory the kernel needs, so it gets the most.
    pub(super) fn describe_triton_module(&mut self, module: &mut Operation) -> Built<()> {
        let units = self.outline.named_metadata.get("llvm.dbg.cu").copied();
        let units = units.map_or(Ok(Vec::new()), |list| self.items(Node(list)))?;
        let is_of_triton = |unit: Node| self.text[unit.0.range()].contains("producer: \"triton\"");
        if !self.outline.symbols_by_name.contains_key("global_smem")
            && !units.iter().filter_map(Metadata::as_node).any(is_of_triton)
        {
            return Ok(());
        }
        let size = |key: &str| {
            let (_, rest) = self.text.split_once(&format!("\"{key}\"=\""))?;
            rest.split(['"', ',']).next()?.parse::<i64>().ok()
        };
        let Some(threads) = size("nvvm.reqntid") else {
            return Ok(());
        };
        let blocks = size("nvvm.cluster_dim").unwrap_or(1);
        let make = self.make();
        module.set("ttg.num-warps", make.integer(32, threads / WARP_SIZE));
        module.set("ttg.num-ctas", make.integer(32, blocks));
        module.set("ttg.shared", make.integer(32, MOST_SHARED_BYTES));
        Ok(())
    }
}
