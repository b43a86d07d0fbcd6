//! Syntax that many ops share: the common hooks, which `docs/syntax.md` lists, and parts for other
//! hooks to build on.

use crate::builder::{Draft, Group, Use, ValueName};
use crate::syntax::{AffineOperands, Argument, EmptyRegion, Parsed, Parser};
use crate::uniqued::{AttrKind, Type, TypeKind};

/// In a list of static sizes, offsets or strides, marks the place of an operand.
pub(crate) const DYNAMIC: i64 = i64::MIN;

/// `@attributes`: an optional `attributes {…}`.
pub(super) fn keyword_attributes(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    _: &[&str],
) -> Parsed<()> {
    if parser.eat("attributes") {
        parser.entries(&mut op.attributes)?;
    }
    Ok(())
}

/// `@signature` or `@signature(inputs,results)`: `(types) -> types`.
pub(super) fn signature(parser: &mut Parser<'_>, op: &mut Draft, groups: &[&str]) -> Parsed<()> {
    let [inputs, results] = groups else {
        return parser.signature(op);
    };
    parser.parenthesized_types(&mut op.group(inputs).types)?;
    parser.expect("->")?;
    parser.result_types(&mut op.group(results).types)
}

/// `@arrow(group)`: an optional `-> type` or `-> (types)`.
pub(super) fn arrow(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group] = hook_arguments(names);
    if parser.eat("->") {
        parser.result_types(&mut op.group(group).types)?;
    }
    Ok(())
}

/// `@mixed(group,attribute)`: `[%a, 4]`.
pub(super) fn mixed(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group, attribute] = hook_arguments(names);
    let values = parser.mixed_list("[", "]", &mut op.group(group).uses)?;
    op.set(parser.make(), attribute, |make| {
        make.dense_array(64, &values)
    });
    Ok(())
}

/// `@affine(group,attribute)`: `[%i + 1, symbol(%n)]`.
pub(crate) fn affine(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group, attribute] = hook_arguments(names);
    let mut operands = AffineOperands::default();
    let results = parser.list("[", "]", |parser| {
        parser.affine_expr_of_values(&mut operands)
    })?;
    let map = AttrKind::AffineMap(operands.map(results));
    op.set(parser.make(), attribute, |make| make.attr(map));
    op.group(group).uses.extend(operands.into_uses());
    Ok(())
}

/// `@either(attribute,no,yes)`: one of two keywords, as a boolean.
pub(super) fn either(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [attribute, no, yes] = hook_arguments(names);
    let Some(value) = [no, yes].iter().position(|word| parser.eat(word)) else {
        return Err(parser.expected(format_args!("'{no}' or '{yes}'")));
    };
    op.set(parser.make(), attribute, |make| {
        make.integer(1, value as i64)
    });
    Ok(())
}

/// `@type(group,name)`: a type, which is `!name<…>` if it is written `<…>`.
pub(super) fn short_type(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group, name] = hook_arguments(names);
    let ty = if parser.sees("<") {
        let item = parser.stripped_item(name)?;
        parser.type_of_item(item)
    } else {
        parser.ty()?
    };
    op.group(group).types.push(ty);
    Ok(())
}

/// `@function`: `(%a: type {…}) -> (type {…})`.
pub(super) fn function(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let signature = parser.function_signature(op)?;
    if signature.variadic {
        return Err(parser.op_error(op, "cannot be variadic"));
    }
    let ty = parser.make().ty(TypeKind::Function {
        inputs: signature.inputs,
        results: signature.results,
    });
    op.set(parser.make(), "function_type", |make| make.type_attr(ty));
    Ok(())
}

/// `@body`: an optional region, for which `{}` is one empty block.
pub(super) fn body(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if parser.sees("{") {
        parser.region(op, EmptyRegion::OneBlock)?;
    }
    Ok(())
}

/// `@arguments`: `(%a: type, %b: type)`.
pub(super) fn arguments(parser: &mut Parser<'_>, _: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.entry_arguments = parser.list("(", ")", Parser::argument)?;
    Ok(())
}

/// `@visibility`: an optional `private`, `public` or `nested`.
pub(super) fn visibility(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut keywords = ["private", "public", "nested"].into_iter();
    if let Some(word) = keywords.find(|word| parser.eat(word)) {
        op.set(parser.make(), "sym_visibility", |make| make.string(word));
    }
    Ok(())
}

/// The names in the parentheses of a hook that takes `N`.
pub(crate) fn hook_arguments<'a, const N: usize>(names: &[&'a str]) -> [&'a str; N] {
    names
        .try_into()
        .expect("a row gives each hook its arguments")
}

/// The types of a function or a call.
pub(crate) struct Signature {
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
    pub variadic: bool,
}

impl Parser<'_> {
    pub fn optional_attributes(&mut self, op: &mut Draft) -> Parsed<()> {
        if self.sees("{") {
            self.entries(&mut op.attributes)
        } else {
            Ok(())
        }
    }

    pub fn optional_properties(&mut self, op: &mut Draft) -> Parsed<()> {
        if self.sees("<") {
            let properties = self.between("<", ">", Self::dictionary)?;
            op.set_properties(properties);
        }
        Ok(())
    }

    /// `(types) -> types` of all operands and results, or an alias of such a type.
    pub fn signature(&mut self, op: &mut Draft) -> Parsed<()> {
        if self.sees("(") {
            self.parenthesized_types(&mut op.all_operands().types)?;
            self.expect("->")?;
            self.result_types(op.all_results())?;
        } else {
            let start = self.offset();
            let ty = self.ty()?;
            let TypeKind::Function { inputs, results } = ty.kind() else {
                return Err(self.error_at(start, format!("expected a function type, not {ty}")));
            };
            op.all_operands().types.extend_from_slice(inputs);
            op.all_results().extend_from_slice(results);
        }
        op.check_signature_counts()
            .map_err(|message| self.op_error(op, message))
    }

    /// Exactly `count` types, with commas between them.
    pub fn counted_types(&mut self, count: usize, types: &mut Vec<Type>) -> Parsed<()> {
        for index in 0..count {
            if index > 0 && !self.eat(",") {
                return Err(self.expected(format_args!("a type for each of {count} operands")));
            }
            types.push(self.ty()?);
        }
        Ok(())
    }

    /// `: type, type`, for the operands of `group` at `positions`. All its others are indices.
    pub fn types_among_indices(&mut self, group: &mut Group, positions: &[usize]) -> Parsed<()> {
        self.expect(":")?;
        let mut written = Vec::new();
        self.counted_types(positions.len(), &mut written)?;
        group.types = vec![self.make().index_type(); group.len()];
        for (&position, ty) in positions.iter().zip(written) {
            group.types[position] = ty;
        }
        Ok(())
    }

    /// Adds an optional `%a, %b : type, type` to `group`, and returns how many operands that was.
    pub fn typed_operands(&mut self, group: &mut Group) -> Parsed<usize> {
        let first = group.uses.len();
        self.operands(&mut group.uses)?;
        let count = group.uses.len() - first;
        if count > 0 {
            self.expect(":")?;
        }
        self.counted_types(count, &mut group.types).map(|()| count)
    }

    /// A successor, with operands that are added to the group `name`. Returns how many.
    pub fn edge(&mut self, op: &mut Draft, name: &str) -> Parsed<usize> {
        op.successors.push(self.successor()?);
        if self.sees("(") {
            self.between("(", ")", |parser| parser.typed_operands(op.group(name)))
        } else {
            Ok(0)
        }
    }

    /// `open %a, 4 close`, with [`DYNAMIC`] for each operand.
    pub fn mixed_list(&mut self, open: &str, close: &str, uses: &mut Vec<Use>) -> Parsed<Vec<i64>> {
        self.list(open, close, |parser| {
            if !parser.sees("%") {
                return parser.integer();
            }
            uses.push(parser.operand()?);
            Ok(DYNAMIC)
        })
    }

    /// `(%a: type {…}, ...) -> (type {…})`, with the names, dictionaries and results optional. Sets
    /// `arg_attrs` and `res_attrs`, and leaves named arguments for the op's next region.
    pub fn function_signature(&mut self, op: &mut Draft) -> Parsed<Signature> {
        let mut arguments: Vec<Argument> = Vec::new();
        let mut has_names = false;
        let mut variadic = false;
        self.delimited("(", ")", |parser| {
            variadic = parser.ellipsis()?;
            if variadic {
                return Ok(());
            }
            // The first argument decides whether all have names.
            has_names |= arguments.is_empty() && parser.sees("%");
            arguments.push(if has_names {
                parser.argument()?
            } else {
                parser.argument_type(ValueName::NONE)?
            });
            Ok(())
        })?;
        let results = self.function_results()?;
        let signature = Signature {
            inputs: self.set_dictionaries(op, "arg_attrs", &arguments),
            results: self.set_dictionaries(op, "res_attrs", &results),
            variadic,
        };
        if has_names {
            self.entry_arguments = arguments;
        }
        Ok(signature)
    }

    /// An optional `-> type` or `-> (type {…}, type {…})`.
    fn function_results(&mut self) -> Parsed<Vec<Argument>> {
        if !self.eat("->") {
            Ok(Vec::new())
        } else if self.sees("(") {
            self.list("(", ")", |parser| parser.argument_type(ValueName::NONE))
        } else {
            Ok(vec![Argument::new(ValueName::NONE, self.ty()?)])
        }
    }

    /// Sets the attribute `name` to the dictionaries of `arguments` unless all are empty, and
    /// returns their types.
    pub fn set_dictionaries(
        &mut self,
        op: &mut Draft,
        name: &str,
        arguments: &[Argument],
    ) -> Vec<Type> {
        let mut given = arguments.iter().flat_map(|argument| &argument.attributes);
        if given.any(|dictionary| !dictionary.entries().is_empty()) {
            let empty = self.make().attr(AttrKind::Dictionary(Vec::new()));
            let dictionaries = arguments
                .iter()
                .map(|argument| argument.attributes.as_ref().unwrap_or(&empty).clone())
                .collect();
            op.set(self.make(), name, |make| make.array(dictionaries));
        }
        arguments
            .iter()
            .map(|argument| argument.ty.clone())
            .collect()
    }
}
