//! Kernels compiled into one program, which gets its inputs at run time so that nothing is folded.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use mliri_ir::Type;
use mliri_semantics::Number;

use crate::kernel::{Kernel, lane_count, list, scalar_types, width};

pub struct Compiler {
    translate: String,
    clang: String,
}

pub struct Compiled {
    program: PathBuf,
}

fn tool(name: &str) -> Option<String> {
    let is_22 = |name: &String| {
        let version = Command::new(name).arg("--version").output();
        version
            .is_ok_and(|version| String::from_utf8_lossy(&version.stdout).contains("version 22."))
    };
    [format!("{name}-22"), name.to_owned()]
        .into_iter()
        .find(is_22)
}

fn output_of(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // Each of our commands reads all its input before it writes.
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn bytes(ty: &Type) -> usize {
    width(ty).div_ceil(8) as usize
}

/// The body of a function that moves the numbers of a kernel's values from `%in` and to `%out`,
/// each in whole bytes.
#[derive(Default)]
struct Wrapper {
    text: String,
    names: usize,
    offset: usize,
}

impl Wrapper {
    fn define(&mut self, op: String) -> String {
        self.names += 1;
        writeln!(self.text, "%{} = {op}", self.names).unwrap();
        format!("%{}", self.names)
    }

    fn next_place(&mut self, base: &str, ty: &Type) -> String {
        self.offset += bytes(ty);
        self.define(format!(
            "llvm.getelementptr {base}[{}] : (!llvm.ptr) -> !llvm.ptr, i8",
            self.offset - bytes(ty)
        ))
    }

    fn read(&mut self, ty: &Type) -> String {
        let Some(element) = ty.element() else {
            let place = self.next_place("%in", ty);
            return self.define(format!(
                "llvm.load {place} {{alignment = 1 : i64}} : !llvm.ptr -> {ty}"
            ));
        };
        let mut vector = self.define(format!("llvm.mlir.poison : {ty}"));
        for lane in 0..lane_count(ty) {
            let value = self.read(element);
            let index = self.define(format!("llvm.mlir.constant({lane} : i32) : i32"));
            vector = self.define(format!(
                "llvm.insertelement {value}, {vector}[{index} : i32] : {ty}"
            ));
        }
        vector
    }

    fn write(&mut self, value: &str, ty: &Type) {
        if let Some(fields) = ty.fields() {
            for (position, field) in fields.iter().enumerate() {
                let part = self.define(format!("llvm.extractvalue {value}[{position}] : {ty}"));
                self.write(&part, field);
            }
        } else if let Some(element) = ty.element() {
            for lane in 0..lane_count(ty) {
                let index = self.define(format!("llvm.mlir.constant({lane} : i32) : i32"));
                let part =
                    self.define(format!("llvm.extractelement {value}[{index} : i32] : {ty}"));
                self.write(&part, element);
            }
        } else {
            let place = self.next_place("%out", ty);
            writeln!(
                self.text,
                "llvm.store {value}, {place} {{alignment = 1 : i64}} : {ty}, !llvm.ptr"
            )
            .unwrap();
        }
    }

    fn case(&mut self, index: usize, kernel: &Kernel) {
        writeln!(self.text, "^case{index}:").unwrap();
        self.offset = 0;
        let arguments = list(kernel.parameters.iter().map(|ty| self.read(ty)));
        let signature = format!("({}) -> {}", list(&kernel.parameters), kernel.result);
        let result = self.define(format!(
            "llvm.call @kernel{index}({arguments}) : {signature}"
        ));
        self.offset = 0;
        self.write(&result, &kernel.result);
        self.text += "llvm.return\n";
    }
}

fn module(kernels: &[Kernel]) -> String {
    let mut wrapper = Wrapper::default();
    let mut functions = String::new();
    for (index, kernel) in kernels.iter().enumerate() {
        functions += &kernel.function(&format!("kernel{index}"));
        wrapper.case(index, kernel);
    }
    let cases = list((0..kernels.len()).map(|index| format!("{index}: ^case{index}")));
    format!(
        "{functions}llvm.func @step(%kernel: i32, %in: !llvm.ptr, %out: !llvm.ptr) {{
         llvm.switch %kernel : i32, ^case0 [{cases}]\n{}}}",
        wrapper.text
    )
}

impl Compiler {
    /// `None` on a machine that cannot do it, unless `CI` is `true`.
    pub fn find() -> Option<Self> {
        let tools = tool("mlir-translate").zip(tool("clang"));
        let tools = tools.filter(|_| cfg!(all(target_arch = "x86_64", target_os = "linux")));
        if tools.is_none() {
            let reason = "the comparison with compiled code needs x86-64 Linux, and LLVM 22's mlir-translate and clang";
            assert!(std::env::var("CI").as_deref() != Ok("true"), "{reason}");
            // Unlike `eprintln!`, this shows when the test passes.
            writeln!(std::io::stderr(), "skipped: {reason}").ok();
        }
        tools.map(|(translate, clang)| Self { translate, clang })
    }

    pub fn compile(&self, name: &str, kernels: &[Kernel]) -> Compiled {
        let ir = output_of(
            Command::new(&self.translate).arg("--mlir-to-llvmir"),
            module(kernels).as_bytes(),
        );
        let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("{name}-{}", std::process::id()));
        let driver = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/conformance/native/driver.c"
        );
        let flags = [
            "-O0",
            "-w",
            "-fno-crash-diagnostics",
            "--rtlib=compiler-rt",
            driver,
            "-x",
            "ir",
            "-",
            "-lm",
            "-o",
        ];
        output_of(Command::new(&self.clang).args(flags).arg(&program), &ir);
        Compiled { program }
    }
}

impl Compiled {
    /// The numbers that the kernel gives for each input.
    pub fn run(&self, index: usize, kernel: &Kernel, inputs: &[&[Number]]) -> Vec<Vec<Number>> {
        let results = scalar_types(&kernel.result);
        let [input_bytes, output_bytes] =
            [&kernel.input_types(), &results].map(|types| types.iter().map(bytes).sum());
        let encoded: Vec<u8> = inputs
            .iter()
            .copied()
            .flatten()
            .flat_map(|number| number.to_le_bytes().0)
            .collect();
        let arguments = [index, inputs.len(), input_bytes, output_bytes]
            .map(|number: usize| number.to_string());
        let output = output_of(Command::new(&self.program).args(arguments), &encoded);
        assert_eq!(output.len(), inputs.len() * output_bytes);
        let decode = |mut rest: &[u8]| {
            results
                .iter()
                .map(|ty| {
                    Number::from_le_bytes(width(ty), rest.split_off(..bytes(ty)).unwrap(), &[])
                })
                .collect()
        };
        output.chunks(output_bytes).map(decode).collect()
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        std::fs::remove_file(&self.program).ok();
    }
}
