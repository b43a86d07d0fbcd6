//! One op as a function of its operands, which mliri can call many times.

use mliri_interp::{
    BuiltIn, Ending, Machine, Options, Program, Reason, Target, Tensor, Tier, Ub, Value,
};
use mliri_ir::Type;
use mliri_semantics::{Chooser, Number};

pub const TIERS: [Tier; 2] = [Tier::Reference, Tier::Block];

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The op with its attributes, or the intrinsic with its immediate arguments.
    pub label: String,
    pub parameters: Vec<Type>,
    pub result: Type,
    /// Defines `%r` from `%a0`, `%a1` and so on.
    body: String,
}

pub fn parse_type(text: &str) -> Type {
    mliri_ir::parse_type(text).unwrap_or_else(|error| panic!("{text}: {error:?}"))
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn lane_count(ty: &Type) -> usize {
    ty.static_shape()
        .map_or(1, |shape| shape.iter().product::<u64>() as usize)
}

/// The type of each number in a value of this type, in order.
pub fn scalar_types(ty: &Type) -> Vec<Type> {
    match ty.fields() {
        Some(fields) => fields.iter().flat_map(scalar_types).collect(),
        None => vec![ty.lane().clone(); lane_count(ty)],
    }
}

pub fn width(ty: &Type) -> u32 {
    ty.lane().bit_width().unwrap()
}

fn flatten(value: &Value, numbers: &mut Vec<Number>) {
    match value {
        Value::Fields(fields) => fields.iter().for_each(|field| flatten(field, numbers)),
        Value::Tensor(lanes) => lanes.iter().for_each(|lane| flatten(&lane, numbers)),
        _ => numbers.push(value.number().unwrap().clone()),
    }
}

pub fn load(text: &str, tier: Tier) -> Program {
    let module =
        mliri_ir::parse(text.to_owned()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
    let mut target = Target::default();
    target.tier = tier;
    Program::new(module, target).unwrap()
}

pub fn options(seed: u64) -> Options {
    let mut options = Options::default();
    options.seed = seed;
    options
}

impl Kernel {
    /// `op` is a name without `llvm.`, and then any properties: `add overflowFlags = 1 : i32`.
    pub fn op(op: &str, parameters: &[&str], result: &str) -> Self {
        let (name, properties) = op
            .split_once(' ')
            .map_or((op, String::new()), |(name, rest)| {
                (name, format!("<{{{rest}}}>"))
            });
        let operands = list((0..parameters.len()).map(|index| format!("%a{index}")));
        let body = format!(
            r#"%r = "llvm.{name}"({operands}) {properties} : ({}) -> {result}"#,
            list(parameters)
        );
        Self::new(op, parameters, result, body)
    }

    /// A call of an intrinsic by name. An argument such as `3 : i32` is a constant, and any other
    /// is a parameter's type.
    pub fn intrinsic(name: &str, arguments: &[&str], result: &str) -> Self {
        let mut body = String::new();
        let mut label = name.to_owned();
        let mut parameters = Vec::new();
        let mut operands = Vec::new();
        let mut types = Vec::new();
        for (index, &argument) in arguments.iter().enumerate() {
            if let Some((_, ty)) = argument.split_once(" : ") {
                body += &format!("%c{index} = llvm.mlir.constant({argument}) : {ty}\n");
                label += &format!(" {argument}");
                operands.push(format!("%c{index}"));
                types.push(ty);
            } else {
                operands.push(format!("%a{}", parameters.len()));
                parameters.push(argument);
                types.push(argument);
            }
        }
        body += &format!(
            r#"%r = llvm.call_intrinsic "llvm.{name}"({}) : ({}) -> {result}"#,
            list(operands),
            list(types)
        );
        Self::new(&label, &parameters, result, body)
    }

    pub fn new(label: &str, parameters: &[&str], result: &str, body: String) -> Self {
        let parameters = parameters.iter().copied().map(parse_type).collect();
        Self {
            label: label.to_owned(),
            parameters,
            result: parse_type(result),
            body,
        }
    }

    pub fn function(&self, name: &str) -> String {
        let parameters = list(
            self.parameters
                .iter()
                .enumerate()
                .map(|(index, ty)| format!("%a{index}: {ty}")),
        );
        let body = &self.body;
        let result = &self.result;
        format!(
            "llvm.func @{name}({parameters}) -> {result} {{\n{body}\nllvm.return %r : {result}\n}}\n"
        )
    }

    /// The type of each number that a call takes.
    pub fn input_types(&self) -> Vec<Type> {
        self.parameters.iter().flat_map(scalar_types).collect()
    }

    pub fn load(&self, tier: Tier) -> Program {
        load(&self.function("main"), tier)
    }

    /// One call with seed 0, on both tiers, which must agree.
    pub fn call(&self, input: &[Number]) -> Result<Vec<Number>, Ub> {
        let [reference, block] =
            TIERS.map(|tier| Caller::new(self, &self.load(tier), 0).call(input));
        assert_eq!(
            reference, block,
            "the tiers disagree on {self} of {input:?}"
        );
        block
    }
}

impl std::fmt::Display for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} ({}) -> {}",
            self.label,
            list(&self.parameters),
            self.result
        )
    }
}

/// Calls a kernel again and again, on one machine for as long as no call is undefined.
pub struct Caller<'p> {
    kernel: &'p Kernel,
    entry: mliri_ir::Op<'p>,
    machine: Machine<'p>,
}

impl<'p> Caller<'p> {
    pub fn new(kernel: &'p Kernel, program: &'p Program, seed: u64) -> Self {
        Self {
            kernel,
            entry: program.entry(None).unwrap(),
            machine: Machine::new(program, options(seed)),
        }
    }

    pub fn chooser(&self) -> &Chooser {
        self.machine.chooser()
    }

    /// Takes and gives the numbers of all the values, one after another.
    pub fn call(&mut self, input: &[Number]) -> Result<Vec<Number>, Ub> {
        let mut numbers = input.iter().cloned().map(Value::from);
        let arguments = self.kernel.parameters.iter().map(|ty| match ty.element() {
            Some(_) => {
                Tensor::from_values(&numbers.by_ref().take(lane_count(ty)).collect::<Vec<_>>())
                    .unwrap()
                    .into()
            }
            None => numbers.next().unwrap(),
        });
        self.machine.start(self.entry, arguments.collect());
        match self
            .machine
            .run_to_end()
            .map_err(|stop| (stop.reason(), stop))
        {
            Ok(Ending::Returned(values)) => {
                let mut output = Vec::new();
                flatten(&values[0], &mut output);
                Ok(output)
            }
            Err((Reason::Undefined(kind), _)) => {
                self.machine = Machine::new(self.machine.program(), *self.machine.options());
                Err(kind)
            }
            other => panic!("{} of {input:?}: {other:?}", self.kernel),
        }
    }
}
