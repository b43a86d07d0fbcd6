//! Mosaic GPU kernels, called as JAX calls them.

mod copies;
mod faults;
mod lowered;
mod ordering;
mod vectors;

use mliri_interp::{BuiltIn, Machine, Options, Program, Reason, Target, Tier, Ub};
use mliri_semantics::{Choice, Chooser};

/// The buffers afterwards and what was printed, or why the run stopped, with the line and the
/// message.
type Outcome = Result<(Vec<Vec<u8>>, String), (Reason, u32, String)>;

fn launch(text: &str, buffers: &[Vec<u8>], seed: u64) -> Outcome {
    let mut options = Options::default();
    options.seed = seed;
    launch_with(text, buffers, options)
}

fn launch_with(text: &str, buffers: &[Vec<u8>], options: Options) -> Outcome {
    let [reference, block] = [Tier::Reference, Tier::Block].map(|tier| {
        let mut target = Target::default();
        target.tier = tier;
        let module =
            mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
        let program = Program::new(module, target).unwrap();
        let mut machine = Machine::new(&program, options);
        let pointers: Vec<_> = buffers
            .iter()
            .map(|bytes| machine.buffer(bytes).unwrap())
            .collect();
        let values: Vec<_> = pointers.iter().map(|&pointer| pointer.into()).collect();
        mliri_interp::start_mosaic(&mut machine, program.entry(None).unwrap(), &values)
            .and_then(|()| machine.run_to_end())
            .and_then(|_| {
                let read = |(&at, bytes): (_, &Vec<u8>)| {
                    Ok(machine
                        .memory()
                        .read_bytes(at, bytes.len() as u64, "the output")?
                        .to_vec())
                };
                let after = pointers
                    .iter()
                    .zip(buffers)
                    .map(read)
                    .collect::<mliri_interp::Result<_>>()?;
                Ok((
                    after,
                    String::from_utf8(machine.take_output().stdout).unwrap(),
                ))
            })
            .map_err(|stop| {
                (
                    stop.reason(),
                    stop.op()
                        .map_or(0, |op| program.module().op(op).position().line),
                    stop.message().to_owned(),
                )
            })
    });
    assert_eq!(reference, block, "the tiers disagree");
    block
}

/// A kernel of one warpgroup to a block, with an input `%in: !in` and an output `%out: !out`. Its
/// body finds the constants `%i0` and so on, `%barrier: !barrier` for one arrival, and 8 KiB of
/// shared memory from offset 0.
struct Kernel {
    input: String,
    output: String,
    cluster: [u32; 3],
    host: String,
    body: String,
}

impl Kernel {
    /// The types are shapes with their elements.
    fn new(input: &str, output: &str) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            cluster: [1; 3],
            host: String::new(),
            body: String::new(),
        }
    }

    fn then(mut self, ops: impl AsRef<str>) -> Self {
        self.body += ops.as_ref();
        self.body += "\n";
        self
    }

    /// Defines `%name`, of the type `memref<shape, #shared>`.
    fn slice(self, name: &str, shape: &str, offset: u32) -> Self {
        self.then(format!(
            r#"%{name} = "mosaic_gpu.slice_smem"() <{{offset = {offset} : i32}}> : () -> memref<{shape}, #shared>"#
        ))
    }

    fn expect(self, bytes: u32) -> Self {
        let name = format!("%bytes{}", self.body.len());
        self.then(format!(
            "{name} = arith.constant {bytes} : i32\nmosaic_gpu.arrive_expect_tx barrier(%barrier : !barrier) {name}"
        ))
    }

    fn wait(self) -> Self {
        self.then("mosaic_gpu.wait barrier(%barrier : !barrier) parity(%false : i1)")
    }

    fn text(&self) -> String {
        let Self {
            input,
            output,
            cluster: [x, y, z],
            host,
            body,
        } = self;
        let constants = [0, 1, 2, 4, 8, 16, 32, -8, 8200]
            .map(|value| format!("%i{value} = arith.constant {value} : i32"))
            .join("\n");
        format!(
            r#"#shared = #gpu.address_space<workgroup>
            !in = memref<{input}>
            !out = memref<{output}>
            !barrier = memref<!mosaic_gpu.barrier, #shared>
            func.func private @mosaic_gpu_init_tma_desc(!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr)
            func.func @kernel(%stream: !llvm.ptr, %buffers: !llvm.ptr) {{
              {constants}
              %false = arith.constant false
              %true = arith.constant true
              %c1 = arith.constant 1 : index
              %c128 = arith.constant 128 : index
              %nx = arith.constant {x} : index
              %ny = arith.constant {y} : index
              %nz = arith.constant {z} : index
              %second = llvm.getelementptr %buffers[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
              %in_start = llvm.load %buffers : !llvm.ptr -> !llvm.ptr
              %out_start = llvm.load %second : !llvm.ptr -> !llvm.ptr
              %in = builtin.unrealized_conversion_cast %in_start : !llvm.ptr to !in {{mosaic_gpu.from_kernel_arg_idx = 0 : i32}}
              %out = builtin.unrealized_conversion_cast %out_start : !llvm.ptr to !out {{mosaic_gpu.from_kernel_arg_idx = 1 : i32}}
              {host}
              %token = builtin.unrealized_conversion_cast %stream : !llvm.ptr to !gpu.async.token
              %done = gpu.launch async [%token] clusters(%cx, %cy, %cz) in (%ncx = %nx, %ncy = %ny, %ncz = %nz)
                  blocks(%x, %y, %z) in (%nbx = %nx, %nby = %ny, %nbz = %nz)
                  threads(%t, %ty, %tz) in (%ntx = %c128, %nty = %c1, %ntz = %c1) dynamic_shared_memory_size %i8200 {{
                %barrier = "mosaic_gpu.slice_smem"() <{{offset = 8192 : i32}}> : () -> !barrier
                %address = builtin.unrealized_conversion_cast %barrier : !barrier to !llvm.ptr<3>
                "mosaic_gpu.initialize_barrier"(%address) <{{arrival_count = 1 : i64, num_barriers = 1 : i32}}> : (!llvm.ptr<3>) -> ()
                {CLUSTER_BARRIER}
                {body}
                gpu.terminator
              }}
              return
            }}"#
        )
    }

    /// The output, which is `before` at first.
    #[track_caller]
    fn output(&self, input: &[u8], before: &[u8]) -> Vec<u8> {
        launch(&self.text(), &[input.into(), before.into()], 0)
            .unwrap()
            .0
            .remove(1)
    }

    fn on_zeros(&self, seed: u64) -> Outcome {
        launch(&self.text(), &[vec![0; 1 << 14], vec![0; 1 << 14]], seed)
    }

    /// The run must stop on the line that holds the comment `// here`, and say these words.
    #[track_caller]
    fn assert_stops(&self, reason: Reason, words: &str) {
        let marked = self
            .text()
            .lines()
            .position(|line| line.contains("// here"))
            .expect("no line is marked") as u32
            + 1;
        let (actual, line, message) = self
            .on_zeros(0)
            .map(drop)
            .expect_err("the kernel ran to its end");
        assert_eq!((actual, line), (reason, marked), "{message}");
        assert!(message.contains(words), "{message}");
    }
}

/// `make(true)` is undefined, and `make(false)` is not, on two schedules.
#[track_caller]
fn assert_twins(kind: Ub, words: &str, make: impl Fn(bool) -> Kernel) {
    make(true).assert_stops(Reason::Undefined(kind), words);
    for seed in [0, 5] {
        assert_eq!(make(false).on_zeros(seed).map(drop), Ok(()));
    }
}

const CLUSTER_BARRIER: &str = "nvvm.cluster.arrive\nnvvm.cluster.wait";
const FENCE: &str = "nvvm.fence.proxy <async.shared>, space = <cta>";
const AWAIT_STORES: &str = "nvvm.cp.async.bulk.wait_group 0";
const HERE: &str = " // here";

/// A copy of the window of this shape, at `corner`, to or from `%name`.
#[derive(Clone, Copy)]
struct Copy<'a> {
    name: &'a str,
    shape: &'a str,
    corner: &'a str,
    transforms: &'a str,
}

impl<'a> Copy<'a> {
    /// Of rank 2.
    fn whole(name: &'a str, shape: &'a str) -> Self {
        Self {
            name,
            shape,
            corner: "%i0, %i0",
            transforms: "",
        }
    }

    /// The properties, the attributes and the types of the indices. Leading dimensions of the array
    /// are dropped.
    fn tail(self, groups: &str, properties: &str) -> (String, String) {
        let rank = self.corner.split(',').count();
        let extents = self.shape.rsplit_once('x').unwrap().0;
        let lengths =
            "-1, ".repeat(rank - extents.split('x').count()) + &extents.replace('x', ", ");
        let segments = format!("operandSegmentSizes = array<i32: {groups}, {rank}, 0, 0>");
        let transforms = self.transforms;
        let text = format!(
            "<{{{properties} {segments}, slice_lengths = array<i64: {lengths}>}}> {{in_transforms = [[{transforms}]]}}"
        );
        (text, ", i32".repeat(rank))
    }

    /// `properties` end in a comma.
    fn load_with(self, properties: &str) -> String {
        let Self {
            name,
            shape,
            corner,
            ..
        } = self;
        let (tail, indices) = self.tail("1, 1, 1", properties);
        format!(
            r#""mosaic_gpu.async_load"(%in, %{name}, %barrier, {corner}) {tail} : (!in, memref<{shape}, #shared>, !barrier{indices}) -> ()"#
        )
    }

    fn load(self) -> String {
        self.load_with("collective = [],")
    }

    fn store_with(self, properties: &str) -> String {
        let Self {
            name,
            shape,
            corner,
            ..
        } = self;
        let (tail, indices) = self.tail("1, 1", properties);
        format!(
            r#""mosaic_gpu.async_store"(%{name}, %out, {corner}) {tail} : (memref<{shape}, #shared>, !out{indices}) -> ()"#
        )
    }

    fn store(self) -> String {
        self.store_with("") + "\n" + AWAIT_STORES
    }

    /// Defines `%value`.
    fn read(self, value: &str) -> String {
        let Self {
            name,
            shape,
            transforms,
            ..
        } = self;
        format!(
            r#"%{value} = "mosaic_gpu.vector_load"(%{name}) {{in_transforms = [[{transforms}]]}} : (memref<{shape}, #shared>) -> vector<{shape}>"#
        )
    }

    fn write(self, value: &str) -> String {
        let Self {
            name,
            shape,
            transforms,
            ..
        } = self;
        format!(
            r#""mosaic_gpu.vector_store"(%{value}, %{name}) {{in_transforms = [[{transforms}]]}} : (vector<{shape}>, memref<{shape}, #shared>) -> ()"#
        )
    }
}

/// Defines `%input`.
fn read_input(shape: &str) -> String {
    format!(r#"%input = "mosaic_gpu.vector_load"(%in) : (!in) -> vector<{shape}>"#)
}

fn write_output(value: &str, shape: &str) -> String {
    format!(r#""mosaic_gpu.vector_store"(%{value}, %out) : (vector<{shape}>, !out) -> ()"#)
}

fn random_bytes(seed: u64, count: usize) -> Vec<u8> {
    let mut chooser = Chooser::new(seed + 1);
    (0..count)
        .map(|_| chooser.choose(Choice::Unspecified, 256) as u8)
        .collect()
}

/// The low `size` bytes of each.
fn bytes_of(size: usize, numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers
        .into_iter()
        .flat_map(|number| number.to_le_bytes().into_iter().take(size))
        .collect()
}

fn words(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    bytes_of(4, numbers)
}
